"""A comparison as a report, an overlay on the graph, plain data and figures."""
