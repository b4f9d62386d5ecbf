"""The parts of `InferenceSession`, which has the interface of ONNX Runtime's class."""
