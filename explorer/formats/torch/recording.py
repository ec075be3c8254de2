"""Runs a module eagerly, and records the result of every op and of every module inside it."""

from __future__ import annotations

import contextlib
import functools
import inspect
import linecache
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from explorer.errors import InputError
from explorer.formats.torch.arguments import Arguments, tensors_within
from explorer.formats.torch.eager_run import EagerRun, EagerTensor, ModuleCall
from explorer.formats.torch.failures import describe_failure
from explorer.formats.torch.names import legacy_module_path
from explorer.formats.torch.state import borrowed
from explorer.graph.locations import SourceLine

_LAST_NAME = re.compile(r"[^.]+(?:\.\d+)*$")
_UNINITIALISED = re.compile(r"(?:new_)?empty")


def run_eagerly(module: torch.nn.Module, arguments: Arguments) -> EagerRun:
    """Runs the module in eval mode and without gradients, on a copy of the arguments. It is left as it was."""
    try:
        # Fused attention hides its softmax. But its result has other strides, on which a later `view` may depend.
        with contextlib.suppress(RuntimeError), sdpa_kernel(SDPBackend.MATH):
            return _record(module, arguments)
        return _record(module, arguments)
    except Exception as error:
        place, cause = describe_failure(error)
        advice = "If its arguments are not the graph's inputs, give them in `other_inputs`."
        if isinstance(error, ImportError):
            advice = "Install the package that it needs."
        raise InputError(f"The module {type(module).__name__} fails{place} with {cause}.", advice=advice) from error


def _record(module: torch.nn.Module, arguments: Arguments) -> EagerRun:
    is_training = any(getattr(each, "training", False) for each in module.modules())
    run = EagerRun(type(module).__name__, was_training=is_training)
    args, kwargs = arguments.copied_for(module)
    recorder = _Recorder(run)
    recorder.positions_within((args, kwargs))
    with borrowed(module), torch.no_grad(), _without_fast_path(), torch.compiler.set_stance("force_eager"):
        recorder.follow(module)
        try:
            with recorder:
                result = module(*args, **kwargs)
            for label, position in recorder.positions_within(result).items():
                run.outputs[label if label[:1].isalpha() else f"output{label}"] = position
        finally:
            recorder.undo_writes()
    return run


@contextlib.contextmanager
def _without_fast_path() -> Iterator[None]:
    """The fast path of nn.TransformerEncoder is one op for each layer, and skips padded tokens. No export takes it."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Keeps the tensors themselves, and copies one only when an in-place op is about to overwrite it."""

    def __init__(self, run: EagerRun) -> None:
        super().__init__()
        self._run = run
        self._positions: dict[int, tuple[torch.Tensor, int]] = {}
        """By `id`. Holding the tensor keeps that id in use."""
        self._uncopied: dict[int, list[EagerTensor]] = defaultdict(list)
        """By the address of their storage."""
        self._last_write: dict[int, int] = {}
        """For each storage, the position of the latest in-place result in it."""
        self._own_storage: set[int] = set()
        self._undo_log: list[tuple[torch.Tensor, torch.Tensor]] = []
        """The earlier contents of overwritten tensors that existed before the call, such as buffers."""
        self._stack: list[str] = []

    def follow(self, root: torch.nn.Module) -> None:
        """Adds hooks to the modules inside `root`. `borrowed` removes them."""
        paths = defaultdict(list)
        for path, module in root.named_modules(remove_duplicate=False):
            if path and not isinstance(module, torch.jit.ScriptModule):  # those take no hooks
                paths[module].append(path)
        for module, names in paths.items():
            module.register_forward_pre_hook(functools.partial(self._enter, names), prepend=True)
            module.register_forward_hook(functools.partial(self._leave, names), always_call=True)

    def _enter(self, paths: list[str], module: torch.nn.Module, args: Any) -> None:
        caller = f"{self._stack[-1]}." if self._stack else ""
        self._stack.append(next((path for path in paths if path.startswith(caller)), paths[0]))

    def _leave(self, paths: list[str], module: torch.nn.Module, args: Any, result: Any) -> None:
        results = tuple(self.positions_within(result).values())
        # The legacy exporter knows only the modules that are called, and each by the end of its path.
        legacy = legacy_module_path([name for path in self._stack for name in _LAST_NAME.findall(path)])
        self._run.calls.append(ModuleCall((self._stack.pop(), *paths, legacy), results, len(self._run.tensors)))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        written = list(_written(func, args, kwargs))
        for tensor in written:
            self._before_write(tensor)
        operands = tuple(at for each in filter(_is_plain, tree_leaves((args, kwargs))) for at in self._sources(each))
        result = func(*args, **kwargs)
        op = func.overloadpacket.__name__.strip("_")
        is_view = func.is_view or op in ("unsafe_view", "clone")
        if operands or not func.is_view or op == "lift_fresh":  # any other view is of a weight
            trace = _trace()
            for tensor in filter(_is_plain, tree_leaves(result)):
                if not (written or func.is_view) or op == "lift_fresh":
                    self._own_storage.add(_address(tensor))
                if not _UNINITIALISED.match(op):
                    self._add(tensor, EagerTensor(tensor, op, self._module, operands, is_view, trace))
        self._last_write |= {_address(tensor): len(self._run.tensors) - 1 for tensor in written}
        return result

    @property
    def _module(self) -> str:
        return self._stack[-1] if self._stack else ""

    def positions_within(self, data: Any) -> dict[str, int]:
        return {label: self._position_of(tensor) for label, tensor in tensors_within(data) if _is_plain(tensor)}

    def _position_of(self, tensor: torch.Tensor) -> int:
        """The record of the tensor as it is now. One is added if it is new, or was changed through a view."""
        sources = self._sources(tensor)
        if id(tensor) in self._positions and len(sources) == 1:
            return sources[0]
        return self._add(tensor, EagerTensor(tensor, "", self._module, sources, is_view=True))

    def _sources(self, tensor: torch.Tensor) -> tuple[int, ...]:
        """The position of the tensor's latest record, and that of a later write to its storage."""
        _, position = self._positions.get(id(tensor), (None, -1))
        write = self._last_write.get(_address(tensor), -1)
        return tuple(at for at in (position, write if write > position else -1) if at >= 0)

    def _add(self, tensor: torch.Tensor, record: EagerTensor) -> int:
        position = len(self._run.tensors)
        self._run.tensors.append(record)
        self._positions[id(tensor)] = tensor, position
        self._uncopied[_address(tensor)].append(record)
        return position

    def _before_write(self, tensor: torch.Tensor) -> None:
        self._copy_records_of(tensor)
        if _address(tensor) not in self._own_storage:
            self._undo_log.append((tensor.detach(), tensor.clone()))

    def _copy_records_of(self, tensor: torch.Tensor) -> None:
        for record in self._uncopied.pop(_address(tensor), ()):
            record.data = record.data.clone()

    def undo_writes(self) -> None:
        for tensor, contents in reversed(self._undo_log):
            self._copy_records_of(tensor)
            tensor.copy_(contents)


def _written(func: Any, args: Any, kwargs: dict[str, Any]) -> Iterator[torch.Tensor]:
    """The operands that an op overwrites."""
    for at, parameter in enumerate(func._schema.arguments if func._schema.is_mutable else ()):
        if parameter.alias_info is not None and parameter.alias_info.is_write:
            yield from filter(_is_plain, tree_leaves(args[at] if at < len(args) else kwargs.get(parameter.name)))


def _is_plain(item: Any) -> bool:
    """Whether it is a dense tensor with numbers, which NumPy can hold."""
    if not isinstance(item, torch.Tensor):
        return False
    return item.layout is torch.strided and not (item.is_quantized or item.is_nested or item.is_meta)


def _address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _trace() -> tuple[SourceLine, ...]:
    """The frames between `_record` and the op."""
    lines, frame = [], inspect.currentframe()
    while frame is not None and frame.f_code is not _record.__code__:
        if frame.f_code.co_filename != __file__:
            file, line = frame.f_code.co_filename, frame.f_lineno
            lines.append(SourceLine(file, line, linecache.getline(file, line)))
        frame = frame.f_back
    return tuple(reversed(lines))
