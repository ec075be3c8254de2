"""What TensorFlow and TFLite define in the same way: signatures, and ops that are made of simpler ones."""
