"""Facts through branches, loops and TensorFlow's Switch and Merge."""
