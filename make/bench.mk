# Host-side costs, beside TVM 0.19's own runtime and a bare MIOpen loop.
bench: setup build/bench/libtiming.so
	PYTHONPATH=examples $(SIM) --no-launch -- $(RELAY)/python benchmarks/overhead.py

build/bench/libtiming.so: benchmarks/timing.cc .venv-relay/rocm.stamp
	mkdir -p $(@D)
	rocm=$$($(SIM) --prefix) && \
	$(CXX) $(RELAY_CXXFLAGS) -fPIC -shared $< -o $@ -L"$$rocm/lib" -lMIOpen -lamdhip64
