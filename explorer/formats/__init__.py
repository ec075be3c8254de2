"""Model formats. Each reads its files into a Network, with a table from its op types to `explorer.ops`."""
