"""Pure functions to text, HTML, DOT, SVG and figures."""
