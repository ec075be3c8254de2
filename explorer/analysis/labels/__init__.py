"""Labels for the positions along an axis: the tokens that it runs over, or the classes that it scores."""
