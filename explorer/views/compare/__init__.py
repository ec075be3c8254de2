"""A comparison as tables, an overlay on the graph, plain data and figures."""
