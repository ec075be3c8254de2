"""Receptive and projective fields. A replay links every tensor that the source reaches, and masks follow the links."""
