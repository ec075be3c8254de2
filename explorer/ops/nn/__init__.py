"""Neural-network layers: activations, convolution, pooling, normalisation, attention and recurrence."""
