"""What a model is compared with: a second model, saved tensors, onnxruntime or a PyTorch module."""
