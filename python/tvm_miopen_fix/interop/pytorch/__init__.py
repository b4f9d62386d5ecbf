"""PyTorch's ways in: the back end of `torch.compile`, and `compile_torch`."""
