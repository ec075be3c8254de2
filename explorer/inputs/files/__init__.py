"""Files of data rather than of models: arrays, JSON, TensorProtos, images and sounds. Nothing is ever unpickled."""
