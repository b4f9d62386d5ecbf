# Older releases of today's TVM, each in a folder that goes in front of .venv's own on PYTHONPATH.
# The wheel is built against the headers of 0.25, as pyproject.toml has pip do.
build/tvm-0.25.stamp: requirements/tvm-0.25.txt
build/tvm-0.26.stamp: requirements/tvm-0.26.txt
build/tvm-0.25.stamp build/tvm-0.26.stamp: build/%.stamp: | .venv/packages.stamp
	rm -rf build/$*
	$(CURRENT)/pip install --quiet --no-deps --target build/$* -r requirements/$*.txt
	touch $@

build/wheel.stamp: build/tvm-0.25.stamp
build/wheel.stamp: private export PYTHONPATH := $(CURDIR)/build/tvm-0.25

# The tests that make real AMDGPU code need a linker and the device bitcode.
.PHONY: compile-tools test-releases test-tvm-0.25 test-tvm-0.26
compile-tools: setup
	$(CURRENT)/tvm-miopen setup $(if $(CI),--force)

test-current: compile-tools
test: test-releases
test-releases: test-tvm-0.25 test-tvm-0.26

test-tvm-0.25 test-tvm-0.26: test-tvm-%: compile-tools build/tvm-%.stamp
	EXPECTED_TVM=$* PYTHONPATH=$(CURDIR)/build/tvm-$* $(SIM) --devices 2 -- \
	  $(CURRENT)/python -m pytest tests/python/relax/test_smoke.py tests/python/relax/amdgpu/test_barriers.py
