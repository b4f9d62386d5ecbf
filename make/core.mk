# The core's C++ tests: under ThreadSanitizer, then under Address-, Leak- and UB-Sanitizer.
.PHONY: test-core
test: test-core

CORE_TESTS := build/core-tests

# $(1): the program and its arguments. MIOpen starts cold, with only GEMM, which uses a workspace.
# Races inside MIOpen and the simulator, which are not instrumented, cannot be judged.
# With the interception, LeakSanitizer guesses the size of thread-local blocks and can crash.
define run-core-tests
rm -rf $(CORE_TESTS)/miopen
MIOPEN_USER_DB_PATH=$(abspath $(CORE_TESTS))/miopen MIOPEN_DEBUG_CONV_DIRECT=0 \
  TSAN_OPTIONS=ignore_noninstrumented_modules=1 ASAN_OPTIONS=intercept_tls_get_addr=0 \
  $(SIM) --devices 2 --interleave -- $(CORE_TESTS)/$(1)
endef

DOCTEST := build/doctest/usr
build/doctest.stamp: | .venv/product.stamp
	$(CURRENT)/python tools/unpack_debian.py doctest-dev build/doctest
	touch $@

test-core: .venv/product.stamp build/doctest.stamp
	cmake -G "Unix Makefiles" -S tests/core -B $(CORE_TESTS) -DROCM_DIR="$$($(SIM) --prefix)" \
	  -DDOCTEST_INCLUDE_DIR="$(CURDIR)/$(DOCTEST)/include" \
	  -DDLPACK_INCLUDE_DIR="$$($(CURRENT)/tvm-ffi-config --dlpack-includedir)"
	+cmake --build $(CORE_TESTS) -- --no-print-directory
	$(call run-core-tests,thread_tests --test-suite-exclude=exit)
	$(call run-core-tests,thread_tests --test-suite=exit)
	$(call run-core-tests,address_tests --test-suite-exclude=exit)
	$(call run-core-tests,address_tests --test-suite=exit)
