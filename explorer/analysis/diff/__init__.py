"""How two models differ in their nodes and weights. Nothing is run."""
