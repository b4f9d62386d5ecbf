"""The differences between TVM's releases. No other package asks which release is installed."""
