# Older releases of today's TVM, each in a folder that goes in front of .venv's own on PYTHONPATH.
$(OLDER_TVMS:%=build/tvm-%.stamp): build/%.stamp: requirements/%.txt | .venv/packages.stamp
	rm -rf build/$*
	$(CURRENT)/pip install --quiet --no-deps --target build/$* -r $<
	touch $@

# The wheel is built against the headers of 0.25, as pyproject.toml has pip do.
build/wheel.stamp: build/tvm-0.25.stamp
build/wheel.stamp: private export PYTHONPATH := $(CURDIR)/build/tvm-0.25

OLDER_TVM_TESTS := $(OLDER_TVMS:%=test-tvm-%)
.PHONY: $(OLDER_TVM_TESTS)
test-all: $(OLDER_TVM_TESTS)

# What changes with a release: its TIR, its ONNX importer, and the layout of its C++ classes.
$(OLDER_TVM_TESTS): private export PYTHONPATH = $(CURDIR)/build/tvm-$*
$(OLDER_TVM_TESTS): test-tvm-%: compile-tools build/tvm-%.stamp
	EXPECTED_TVM=$* $(PYTEST) $(addprefix tests/python/relax/,test_smoke.py amdgpu/test_barriers.py \
	  operators/test_norms.py kernels/test_kernels.py::test_result_matches_numpy)
	$(PYTEST) tests/python/relax/graph/test_attention_spellings.py -k symbolic
	$(PYTEST) tests/python/library -k 'released or stored or any_type'
	$(PYTEST) tests/operators/test_operators.py \
	  -k '(fixed and (detection or indexing or normalization)) or (symbolic and pooling)'
	$(PYTEST) $(addprefix tests/python/frontend/,test_onnx_import.py test_symbolic_sizes.py) \
	  -k 'not at_all_sizes or branch or duration or int32'
	$(SIM) --devices 2 --interleave -- $(CURRENT)/python -m pytest \
	  $(addprefix tests/python/,runtime/test_allocator.py runtime/test_replay.py serving/test_session.py) \
	  -k 'two_machines or live_tensor or one_launch or gpu_tensors or producers or separate_streams'
