"""`compile --fp16`: converts a float32 ONNX model, so that Relax and Relay both get it."""
