"""TensorFlow's GraphDef, MetaGraph and SavedModel, read without TensorFlow."""
