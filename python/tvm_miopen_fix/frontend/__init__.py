"""From an ONNX file to a module of Relax or Relay."""
