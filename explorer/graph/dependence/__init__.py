"""Puts to use what ops state about their elements: opens their parts, propagates masks and finds formulas."""
