"""Tensors of any size and dtype as statistics, plots for the browser and matplotlib figures."""
