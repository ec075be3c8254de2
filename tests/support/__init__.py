"""What the tests share: small models, the corpus, and onnxruntime as the source of expected values."""
