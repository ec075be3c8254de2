"""PyTorch objects: exporting them, and running them eagerly. Only the files that need torch import it."""
