"""Python code that brings back what a widget shows: the inputs, the state, the edits, breakpoints and position."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from explorer.api.debugger import Debugger
from explorer.api.input_spec import InputSpec
from explorer.api.model import Model
from explorer.api.session import Session
from explorer.errors import ExplorerError, InputError
from explorer.evaluator.machine import in_iteration
from explorer.inputs.files.writing import results_writer
from explorer.inputs.preparation import same_data
from explorer.io.files import DiskFile
from explorer.io.writing import Target, sources_of
from explorer.notes import collected_notes
from explorer.views.literals import Literals

_EXAMPLES = Path(__file__).parents[1] / "examples"
_repeatable: WeakKeyDictionary[Debugger, tuple[InputSpec, InputSpec]] = WeakKeyDictionary()
"""The latest result of `_reproducing` for each run, since making samples takes trial runs."""


class Script:
    """The code for one moment of one run.

    Attributes:
        large_arrays: The arrays that are too large to write out. The code needs a file that holds them.
    """

    def __init__(self, model: Model, spec: InputSpec, debugger: Debugger | None, session: Session | None) -> None:
        self._model, self._literals = model, Literals()
        self.large_arrays = self._literals.large_arrays
        with collected_notes(), debugger.lock if debugger else contextlib.nullcontext():  # they were shown before
            self._lines = [
                self._load(),
                *self._engine(),
                *self._inputs(_reproducing(spec, debugger, session) if debugger else spec),
            ]
            if debugger is None:
                self._lines.append("view = explorer.explore(model, inputs)")
            else:
                self._lines += [*self._open(debugger, session), *self._moves(debugger)]

    def save_arrays(self, path: str | os.PathLike[str]) -> Path:
        """Writes the `large_arrays` as an .npz file, and returns its absolute path."""
        target = Target(path, sources_of(self._model.network))
        target.suffix_among((".npz",), "The arrays")
        target.write(results_writer(target, self.large_arrays))
        return target.path.absolute()

    def text(self, array_file: Path | None = None) -> str:
        """The code. `array_file` is what `save_arrays` returned."""
        lines = [*self._lines, "view"]
        if self.large_arrays:
            if array_file is None:
                raise InputError(
                    "This run has arrays that are too large to write as code.",
                    advice="Give a file to save them in, as in view.as_python('finding.npz').",
                )
            lines.insert(0, f"arrays = np.load({str(array_file)!r})")
        return "\n".join([*sorted({"import explorer", *self._literals.imports}), "", *lines, ""])

    def _load(self) -> str:
        if (origin := self._model._origin) is None:
            return "# This model was not loaded from a file, so define `model` first."
        path, options = origin
        if path.parent == _EXAMPLES:
            return self._literals.call("model = explorer.examples.load", path.stem)
        return self._literals.call("model = explorer.load", str(path), **options)

    def _engine(self) -> Iterator[str]:
        engine = self._model._runner.engine
        if engine.is_external:
            yield self._literals.call("model = model.with_engine", engine.name, **engine.options)
        if (settings := self._model.network.preprocessing) is not None:
            yield self._literals.call("model = model.with_preprocessing", dict(settings))
        if (tokenizer := self._model.network.tokenizer) is None:
            return
        if isinstance(tokenizer.file, DiskFile) and tokenizer.file.exists():
            yield self._literals.call("model = model.with_tokenizer", str(tokenizer.file.path))
        else:
            yield "model = model.with_tokenizer(tokenizer)  # It was not read from a file, so define it first."

    def _inputs(self, spec: InputSpec) -> Iterator[str]:
        given = {name: self._file_with(spec, name, data) or data for name, data in spec.given.items()}
        parts: dict[str, Any] = {"given": given, "facts": spec.facts, "sizes": spec.sizes, "assume": list(spec.assume)}
        parts |= {"rename": spec.rename, "text": list(spec.text or ()), "mean": spec.mean, "std": spec.std}
        lines = [f"    {name}={self._literals.write(part)}," for name, part in parts.items() if part]
        if lines:
            yield from ("inputs = explorer.InputSpec(", *lines, f"    seed={spec.seed},", ")")
        else:
            yield f"inputs = explorer.InputSpec(seed={spec.seed})"

    def _file_with(self, spec: InputSpec, name: str, data: Any) -> Path | None:
        """The file that the input was read from, if that still holds the same data."""
        if (file := spec.file_of(name)) is not None:
            with contextlib.suppress(ExplorerError):
                again = InputSpec({name: file}, mean=spec.mean, std=spec.std).data(self._model)
                return file if same_data(again[name], data) else None
        return None

    def _open(self, debugger: Debugger, session: Session | None) -> Iterator[str]:
        start = debugger._cursor.recording.at(0)
        memory, call = start.memory, self._literals.call
        options = {"feedback": session.feedback if session else {}, "seed": memory.seed}
        options = {name: option for name, option in options.items() if option}
        fresh = self._model.session(**options)  # type: ignore[arg-type]
        supplied = _supplied(debugger, session) if session else set()
        state = {
            key: data
            for key, data in memory.state.items()
            if key not in supplied and (key in fresh.state.types or key not in debugger.inputs)
        }
        setup = list(self._bring_to_state(fresh, state))
        if fresh._memory.draws != memory.draws:
            setup.append("# Earlier calls drew random numbers, so random ops will now draw other ones.")
        subject = "session" if options or setup or session is None else "model"
        if subject == "session":
            yield from (call("session = model.session", **options), *setup)
        if session is None:  # the user made the debugger, and may have given it targets
            targets = sorted(node.name for node in start.program.targets)
            limits = f"targets={self._literals.write(targets)}, max_steps={debugger.max_steps}"
            yield f"view = explorer.explore(session.debug(inputs.given, {limits}))"
            yield "view.inputs = inputs"
        else:
            yield f"view = explorer.explore({subject}, inputs)"
        yield "debugger = view.debugger"

    def _bring_to_state(self, fresh: Session, state: Mapping[str, Any]) -> Iterator[str]:
        """Initialises a new session if the run's was, and then sets the state that still differs."""
        call = self._literals.call
        if not state.keys() <= fresh.state.keys() and (initialisers := fresh.initialisers):
            with contextlib.suppress(ExplorerError):  # they may need inputs; then the state is written out
                fresh.initialise(initialisers)
                yield call("session.initialise", initialisers)
        stored = fresh._memory.state
        yield from (call("session.state.pop", key) for key in stored if key not in state)
        if changed := {key: data for key, data in state.items() if not same_data(data, stored.get(key))}:
            yield call("session.state.update", changed)

    def _moves(self, debugger: Debugger) -> Iterator[str]:
        call = self._literals.call
        for step, edits in sorted(debugger._cursor.recording.edits.items()):
            yield call("debugger.seek", step)
            yield from (call("debugger.set", edit.name, edit.value) for edit in edits)
        for point in debugger.breakpoints:
            line = call(f"debugger.{point.method}", **point.arguments)
            yield f"# {line}  (add its condition with when=...)" if point.is_conditional else line
        node, iterations, step = debugger.position
        where = f"at {node.name!r}" if node else "before the first node"
        yield f"debugger.seek({step})  # {where}{in_iteration(iterations)}"


def _supplied(debugger: Debugger, session: Session) -> set[str]:
    """The inputs with feedback that this run took from data or samples, since no call has fed them back yet."""
    return set(session.feedback.values()) - set(session.state) if session.is_next_call(debugger) else set()


def _reproducing(spec: InputSpec, debugger: Debugger, session: Session | None) -> InputSpec:
    """The spec, with the run's samples as given data if its seed would now give others, as it may after a Cancel."""
    if session is None:
        return spec.replace(given=debugger.inputs)
    if debugger not in _repeatable or _repeatable[debugger][0] is not spec:
        inputs, state = debugger.inputs, debugger._cursor.recording.at(0).memory.state
        names = set(session.feedback.values()) - _supplied(debugger, session)
        fed_back = {name: data for name, data in state.items() if name in names}
        again = spec.resolve(debugger.model, fed_back).values
        samples = {name: data for name, data in inputs.items() if name not in fed_back}
        is_same = all(same_data(data, again.get(name)) for name, data in inputs.items())
        _repeatable[debugger] = spec, spec if is_same else spec.replace(given=samples | dict(spec.given))
    return _repeatable[debugger][1]
