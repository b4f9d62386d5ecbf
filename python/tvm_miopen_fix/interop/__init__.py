"""Takes the place of ONNX Runtime and of PyTorch's compiler in existing programs."""
