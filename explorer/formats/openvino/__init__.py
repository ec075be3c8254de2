"""OpenVINO IR: an .xml that holds the graph, and a .bin beside it that holds the constants."""
