"""ONNX: the reader, the tables from its op types to ops, and the fallback to onnx's own code."""
