"""Makes a changed model from a model, by folding what is known without running."""
