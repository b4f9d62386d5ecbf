# InferenceSession: on Relay, and inside RapidOCR. `test-compiler` has its other tests.
RAPIDOCR := build/rapidocr

.PHONY: test-rapidocr test-relay-inference-session
test-all: test-rapidocr test-relay-inference-session

test-rapidocr: setup $(RAPIDOCR).stamp
	PYTHONPATH=$(abspath $(RAPIDOCR)) $(SIM) -- $(CURRENT)/python -m pytest tests/real_models/test_rapidocr.py

test-relay-inference-session: setup
	$(PYTEST_ON_RELAY) tests/python/interop/test_inference_session.py -k "fixed or open_sizes"

$(RAPIDOCR).stamp: requirements/rapidocr.txt | .venv/packages.stamp
	rm -rf $(RAPIDOCR)
	$(CURRENT)/pip install --quiet --no-deps --target $(RAPIDOCR) -r $<
	touch $@
