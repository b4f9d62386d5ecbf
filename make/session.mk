# Sessions from C++ and on older releases of today's TVM, and the replay of a whole ResNet-50.
.PHONY: test-cpp test-replay test-session-0.25 test-session-0.26
test: test-cpp test-session-0.25 test-session-0.26

test-cpp: setup
	$(SIM) -- $(CURRENT)/python -m pytest tests/cpp

test-replay: setup
	$(SIM) -- $(CURRENT)/python -m pytest tests/replay

# The allocator and sessions depend on the layout of TVM's C++ classes.
test-session-0.25 test-session-0.26: test-session-%: setup build/tvm-%.stamp
	PYTHONPATH=$(CURDIR)/build/tvm-$* $(SIM) --devices 2 --interleave -- $(CURRENT)/python -m pytest \
	  $(addprefix tests/python/,runtime/test_allocator.py runtime/test_replay.py serving/test_session.py) \
	  -k 'two_machines or live_tensor or one_launch or gpu_tensors or producers or separate_streams'
