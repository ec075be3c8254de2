"""Readers: each turns one kind of file into a Network, with a table from its op types to `explorer.ops`."""
