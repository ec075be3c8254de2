"""Uses the user's module, and leaves it as it was."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator

import torch


@contextlib.contextmanager
def borrowed(module: torch.nn.Module) -> Iterator[None]:
    """Puts the module in eval mode. Afterwards its modes, hooks and attributes, and the random state, are restored."""
    # Hooks, buffers and parameters lie in dicts among the attributes.
    holders = [vars(each) for each in module.modules()]
    holders += [item for attributes in holders for item in attributes.values() if isinstance(item, dict | list | set)]
    saved = [(holder, copy.copy(holder)) for holder in holders]
    modes = [(each, each.training) for each in module.modules() if hasattr(each, "training")]
    devices = {weight.device.index for weight in module.parameters() if weight.is_cuda}
    try:
        for each, _ in modes:
            each.training = False  # `eval()` may be overridden to do more, as LoRA layers merge their weights
        with torch.random.fork_rng(devices):
            yield
    finally:
        for holder, contents in saved:
            holder.clear()
            (holder.extend if isinstance(holder, list) else holder.update)(contents)
        for each, mode in modes:
            each.training = mode  # TorchScript keeps it outside the attributes


def uncompiled(module: torch.nn.Module) -> torch.nn.Module:
    """The module that `torch.compile` has wrapped, or else the module itself."""
    return getattr(module, "_orig_mod", module)
