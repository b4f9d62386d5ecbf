# The two environments, each with the wheel built from this checkout.
WHEEL_SOURCES := pyproject.toml CMakeLists.txt \
  $(shell find $(wildcard cmake include python src) -name __pycache__ -prune -o -print)

setup: .venv/product.stamp .venv-relay/product.stamp

.venv/packages.stamp: requirements/current.txt requirements/common.txt
.venv-relay/packages.stamp: requirements/relay.txt requirements/common.txt
.venv/packages.stamp .venv-relay/packages.stamp:
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $(filter-out %/common.txt,$^)
	touch $@

build/wheel.stamp: .venv/packages.stamp $(WHEEL_SOURCES)
	rm -rf build/wheel
	$(CURRENT)/pip wheel --quiet --no-deps --no-build-isolation --wheel-dir build/wheel \
	  --config-settings build-dir=build/native .
	touch $@

.venv/product.stamp .venv-relay/product.stamp: %/product.stamp: %/packages.stamp build/wheel.stamp
	$*/bin/pip install --quiet --no-deps --no-index --force-reinstall build/wheel/*.whl
	touch $@

# The tests that make real AMDGPU code need a linker and the device bitcode.
.PHONY: compile-tools
compile-tools: setup
	$(CURRENT)/tvm-miopen setup $(if $(CI),--force)
