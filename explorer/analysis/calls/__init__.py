"""The calls that a session has made: their log, and the values in them."""
