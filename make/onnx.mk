# Models as they are shipped, against ONNX Runtime. The quick ones need no PyTorch.
REAL_MODELS := build/real-models
REAL_MODEL_TESTS := $(SIM) -- $(CURRENT)/python -m pytest tests/real_models/test_real_models.py

.PHONY: test-real-models test-transformers test-quick-real-models bench-compile
test-all: test-quick-real-models

test-real-models: setup test-transformers $(REAL_MODELS)/wheels.stamp $(REAL_MODELS)/exports.stamp
	$(REAL_MODEL_TESTS)

test-transformers: setup $(REAL_MODELS)/transformers.stamp $(REAL_MODELS)/minilm.stamp
	$(SIM) -- $(CURRENT)/python -m pytest tests/real_models/test_transformers.py

test-quick-real-models: setup $(REAL_MODELS)/wheels.stamp
	REAL_MODEL_KERNELS=auto $(REAL_MODEL_TESTS) -k "direction or silero"

$(REAL_MODELS)/wheels.stamp: requirements/real-models.txt | .venv/packages.stamp
	rm -f $(@D)/*.whl
	$(CURRENT)/pip download --quiet --no-deps --dest $(@D) -r $<
	touch $@

build/export-venv/packages.stamp: requirements/export.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	touch $@

$(REAL_MODELS)/exports.stamp: tests/real_models/export.py tests/real_models/detector.py \
    build/export-venv/packages.stamp
	build/export-venv/bin/python -W ignore $< $(@D)/exports
	touch $@

$(REAL_MODELS)/transformers.stamp: tests/real_models/export_transformers.py \
    build/export-venv/packages.stamp
	build/export-venv/bin/python -W ignore $< $(@D)/transformers
	touch $@

$(REAL_MODELS)/minilm.stamp: tests/real_models/optimise_minilm.py .venv/packages.stamp
	$(CURRENT)/python $< $(@D)/transformers
	touch $@

bench-compile: setup
	$(CURRENT)/python benchmarks/compile_scale.py
