"""ONNX: the reader, the writer, the op tables, and the fallback to onnx's reference implementation."""
