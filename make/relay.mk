# TVM 0.19's own ROCm runtime for .venv-relay, and the test of a TVM rebuilt with our module.
RELAY_PACKAGES = $(shell echo .venv-relay/lib/python*/site-packages)
RELAY_TVM = $(RELAY_PACKAGES)/tvm
# For C++ that uses that TVM on the simulator. `$$rocm` is the simulator's prefix.
RELAY_CXXFLAGS = -std=c++17 -O2 -DNDEBUG -D__HIP_PLATFORM_AMD__ \
  '-DDMLC_USE_LOGGING_LIBRARY=<tvm/runtime/logging.h>' \
  $(foreach folder,. 3rdparty/dlpack 3rdparty/dmlc-core,-isystem $(RELAY_TVM)/$(folder)/include) \
  -isystem tools/relay_rocm/include -isystem "$$rocm/include" -isystem "$$rocm/include/rocblas"

setup: .venv-relay/rocm.stamp

# One translation unit compiles fastest. -Bsymbolic, or libtvm's stand-in for the kernel loader wins.
.venv-relay/rocm.stamp: .venv-relay/packages.stamp tools/relay_rocm/load_tvm_rocm.py \
  | .venv/product.stamp
	rocm=$$($(SIM) --prefix) && \
	printf '#include "%s"\n' $(RELAY_TVM)/src/runtime/rocm/*.cc \
	  $(RELAY_TVM)/src/runtime/contrib/miopen/*.cc $(RELAY_TVM)/src/runtime/contrib/rocblas/*.cc | \
	$(CXX) $(RELAY_CXXFLAGS) -w -fPIC -shared -Wl,-Bsymbolic-functions -x c++ - \
	  -o $(RELAY_PACKAGES)/libtvm_rocm.so -L"$$rocm/lib" -lMIOpen -lrocblas -lamdhip64 -lhsa-runtime64
	cp tools/relay_rocm/load_tvm_rocm.py $(RELAY_PACKAGES)
	echo 'import load_tvm_rocm' > $(RELAY_PACKAGES)/load_tvm_rocm.pth
	touch $@

.PHONY: test-rebuild
test-all: test-rebuild

test-rebuild: setup
	$(SIM) -- $(RELAY)/python -m pytest tests/rebuild
