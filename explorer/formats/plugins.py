"""Loads what other packages offer through entry points."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from explorer.errors import ExplorerError, ModelError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class PluginError(ModelError):
    """Code from another package failed."""


@functools.cache
def installed(group: str) -> tuple[EntryPoint, ...]:
    from importlib.metadata import entry_points  # slow to import, and most models need no plug-in

    return tuple(entry_points(group=group))


@contextlib.contextmanager
def blaming(entry: EntryPoint, *expected: type[Exception]) -> Iterator[None]:
    """Turns an unexpected exception from a plug-in's code into an error that names its package."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (ExplorerError, MemoryError, *expected)):
            raise
        package = entry.dist.name if entry.dist else entry.module
        raise PluginError(
            f"The {entry.group} plug-in '{entry.name}' failed with {type(error).__name__}: {error}. "
            f"Upgrade or uninstall the package '{package}'."
        ) from error
