"""Text as an input: tokenizers, the roles of a language model's inputs, and the arrays for one call."""
