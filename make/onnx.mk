# TVM's ONNX importer changes with every release, and with it what the import must make up for.
.PHONY: test-onnx-0.25 test-onnx-0.26
test: test-onnx-0.25 test-onnx-0.26

test-onnx-0.25 test-onnx-0.26: test-onnx-%: setup build/tvm-%.stamp
	PYTHONPATH=$(CURDIR)/build/tvm-$* $(CURRENT)/python -m pytest tests/python/frontend/test_onnx_import.py
