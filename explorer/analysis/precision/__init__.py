"""What a narrower float will break."""
