"""The `tgx` command."""

from explorer.cli.parser import main

__all__ = ["main"]
