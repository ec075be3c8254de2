"""The parts of decoding that need no session: export layouts, special tokens, and the choice of a token."""
