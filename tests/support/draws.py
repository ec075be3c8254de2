"""Seeded random attributes and operands for property tests."""

import numpy as np


class Draws:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def choice(self, *options):
        return options[self.rng.integers(len(options))]

    def maybe(self, option):
        return self.choice(None, option)

    def floats(self, *shape):
        return np.asarray(self.rng.uniform(-1, 1, shape), np.float32)
