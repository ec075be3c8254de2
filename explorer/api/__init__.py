"""The public classes. Each checks its arguments, calls a lower layer, and displays the result."""
