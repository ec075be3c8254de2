"""Ops that create tensors, or reshape, slice, gather and rearrange their elements."""
