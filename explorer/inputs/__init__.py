"""From what a user gives to a model's inputs: files, coercion, stated facts and sampling."""
