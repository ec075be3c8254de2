"""The graph as a picture: from an outline of the model, by way of Graphviz, to SVG."""
