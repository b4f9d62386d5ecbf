"""Small networks described once, then built with either TVM generation and with NumPy."""
