"""Questions about a model that take both its facts and its runs."""
