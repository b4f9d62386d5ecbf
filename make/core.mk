# The core's C++ tests: under ThreadSanitizer, then under Address-, Leak- and UB-Sanitizer.
# They and the core's Python tests also run on ROCm 6.4, while the cache or Debian has it.
.PHONY: build-core-tests test-core test-core-6.4 run-core-6.4
test: test-core
test-all: test-core-6.4

CORE_TESTS := build/core-tests

# $(1): options of the simulator. $(2): the program and its arguments.
# MIOpen starts cold, with only GEMM, which uses a workspace.
# Races inside MIOpen and the simulator, which are not instrumented, cannot be judged.
# With the interception, LeakSanitizer guesses the size of thread-local blocks and can crash.
define run-core-program
rm -rf $(CORE_TESTS)/miopen-$@
MIOPEN_USER_DB_PATH=$(abspath $(CORE_TESTS))/miopen-$@ MIOPEN_DEBUG_CONV_DIRECT=0 \
  TSAN_OPTIONS=ignore_noninstrumented_modules=1 ASAN_OPTIONS=intercept_tls_get_addr=0 \
  $(SIM) $(1) --devices 2 --interleave -- $(CORE_TESTS)/$(2)
endef

define run-core-tests
$(call run-core-program,$(1),thread_tests --test-suite-exclude=exit)
$(call run-core-program,$(1),thread_tests --test-suite=exit)
$(call run-core-program,$(1),address_tests --test-suite-exclude=exit)
$(call run-core-program,$(1),address_tests --test-suite=exit)
endef

DOCTEST := build/doctest/usr
build/doctest.stamp: | .venv/product.stamp
	$(CURRENT)/python tools/unpack_debian.py doctest-dev build/doctest
	touch $@

build-core-tests: .venv/product.stamp build/doctest.stamp
	cmake -G "Unix Makefiles" -S tests/core -B $(CORE_TESTS) -DROCM_DIR="$$($(SIM) --prefix)" \
	  -DDOCTEST_INCLUDE_DIR="$(CURDIR)/$(DOCTEST)/include" \
	  -DDLPACK_INCLUDE_DIR="$$($(CURRENT)/tvm-ffi-config --dlpack-includedir)"
	+cmake --build $(CORE_TESTS) -- --no-print-directory

test-core: build-core-tests
	$(call run-core-tests)

test-core-6.4: build-core-tests setup
	+targets=$$($(CURRENT)/python tools/if_rocm_is_available.py 6.4 run-core-6.4) && \
	{ test -z "$$targets" || $(MAKE) --no-print-directory $$targets; }

run-core-6.4:
	$(CXX) -std=c++17 -fsyntax-only -D__HIP_PLATFORM_AMD__ -D__HIP_DISABLE_CPP_FUNCTIONS__ -Isrc \
	  -isystem "$$($(SIM) --rocm 6.4 --prefix)/include" tests/core/declarations.cc
	$(call run-core-tests,--rocm 6.4)
	$(SIM) --rocm 6.4 --devices 2 -- $(CURRENT)/python -m pytest tests/python/core
