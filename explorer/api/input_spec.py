"""One description of the inputs that a user means: data, shapes, sizes, assumptions and a seed."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from explorer.errors import InputError, NoSamplesError
from explorer.inputs import statements
from explorer.inputs.arguments import by_name, conditions, whole_number
from explorer.inputs.files.images import Image
from explorer.inputs.files.tables import as_table
from explorer.inputs.preparation import (
    Inputs,
    as_tensors,
    conform_input,
    inputs_by_name,
    inputs_called,
    open_inputs,
    prepare_inputs,
)
from explorer.inputs.preprocessing import channel_values, normalisation
from explorer.inputs.renaming import new_names, old_names, renamed_in
from explorer.inputs.text.prompts import as_texts, encode_inputs, split_text, text_input
from explorer.phrases import listed
from explorer.solver import Fact

if TYPE_CHECKING:
    from explorer.api.facts import Facts
    from explorer.api.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class InputSpec:
    """The inputs that you mean. `explore` takes one, and the widget's Inputs tab edits it.

    Every part holds for the shapes that are shown and for the data that runs. Inputs that are not given are samples.

    Args:
        given: Your own data for some or all inputs, in any form that `Model.run` takes.
        facts: By name, facts such as "float32[batch, 3, H, W]", in place of those that the file declares.
        sizes: Numbers for some of the symbols, such as `{"batch": 2}`.
        assume: Conditions on sizes, such as "H % 32 == 0", and values of inputs, such as "use_cache_branch == 1".
        seed: The same seed gives the same samples.
        rename: New names for symbols, such as `{"ReduceMax": "frames"}`.
        text: For a model with a tokenizer, a text or a list of them. It gives the ids, the mask and so on.
        mean: For the images in `given`, as for `Model.with_preprocessing`.
        std: The deviation that goes with `mean`.

    >>> resolved = explorer.InputSpec(sizes={"n": 5}).resolve(explorer.examples.load("scorer"))
    >>> resolved.facts["score"], resolved.values["x"].shape, resolved.sampled
    (float32[5, 1], (5, 2), ('x',))
    """

    given: Inputs = None
    facts: Mapping[str, str] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    assume: Sequence[str] = ()
    seed: int = 0
    rename: Mapping[str, str] = field(default_factory=dict)
    text: str | Sequence[Any] | None = None
    mean: float | Sequence[float] | str | None = None
    std: float | Sequence[float] | str | None = None
    _files: Mapping[str, Path] = field(default_factory=dict, kw_only=True)
    """For given inputs that have been read from a file, its path."""
    _images: Mapping[str, Image] = field(default_factory=dict, kw_only=True)
    """For given inputs that were made from an image, that image. Another mean or deviation starts from it again."""

    def __post_init__(self) -> None:
        facts = by_name(self.facts, "facts", "names to facts")
        if not all(isinstance(fact, str | Fact) for fact in facts.values()):
            raise InputError("`facts` takes text such as 'float32[batch, 3]'. Put arrays in `given`.")
        sizes = by_name(self.sizes, "sizes", "symbols to sizes")
        given = {} if self.given is None else self.given
        checked = {
            "given": MappingProxyType(dict(given)) if isinstance(given, dict) else given,
            "facts": MappingProxyType({name: str(fact) for name, fact in facts.items()}),
            "sizes": MappingProxyType({name: whole_number(size, name) for name, size in sizes.items()}),
            "assume": tuple(conditions(self.assume)),
            "seed": whole_number(self.seed, "seed"),
            "rename": MappingProxyType(new_names(self.rename)),
            "text": as_texts(self.text),
            "mean": channel_values(self.mean, "mean"),
            "std": channel_values(self.std, "std", is_divisor=True),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        given = list(self.given) if isinstance(self.given, Mapping) else type(self.given).__name__
        parts: dict[str, Any] = {
            "given": given,
            "facts": dict(self.facts),
            "sizes": dict(self.sizes),
            "assume": list(self.assume),
        }
        parts |= {"rename": dict(self.rename), "text": list(self.text or ()), "mean": self.mean, "std": self.std}
        return f"<InputSpec {''.join(f'{name}={part}, ' for name, part in parts.items() if part)}seed={self.seed}>"

    @property
    def conditions(self) -> list[str]:
        """The assumptions and the sizes together, as `Model.infer` takes them."""
        return [*self.assume, *(f"{name} == {size}" for name, size in self.sizes.items())]

    def replace(self, **changes: Any) -> InputSpec:
        """Returns a copy with some parts changed.

        Args:
            changes: Any of `given`, `facts`, `sizes`, `assume`, `seed`, `rename`, `text`, `mean` and `std`.
        """
        if "given" in changes:
            given = changes["given"] if isinstance(changes["given"], Mapping) else {}
            for key, sources in (("_files", self._files), ("_images", self._images)):
                changes[key] = {name: each for name, each in sources.items() if given.get(name) is self.given[name]}
        spec = dataclasses.replace(self, **changes)
        if spec._images and (spec.mean, spec.std) != (self.mean, self.std):
            return dataclasses.replace(spec, given={**spec.given, **spec._images})
        return spec

    def file_of(self, name: str) -> Path | None:
        """Returns the file that an input's data was read from, if any.

        Args:
            name: The input.
        """
        return self._files.get(name)

    @property
    def images(self) -> tuple[str, ...]:
        """The names of the inputs that `read` has made from images."""
        return tuple(self._images)

    def read(self, model: Model) -> InputSpec:
        """Returns a copy whose `given` is a dict of checked, read-only arrays, which later changes cannot reach.

        Any text in `given` moves to `text`.

        Args:
            model: The model that the inputs are for.
        """
        network, files = model.network, dict(self._files)
        texts, rest = split_text(network, self.given)
        if texts:
            return dataclasses.replace(self, given=rest, text=texts).read(model)
        opened, settings = open_inputs(network, self.given), normalisation(self.mean, self.std)
        images = {**self._images, **{name: data for name, data in opened.items() if isinstance(data, Image)}}
        tensors = as_tensors(network, opened, settings)
        given = {name: conform_input(network, name, data, copy=True) for name, data in tensors.items()}
        if isinstance(self.given, str | os.PathLike):
            files = dict.fromkeys(opened, _absolute(self.given))
        elif as_table(self.given) is None:
            for key, data in inputs_by_name(network, self.given).items():
                (name,) = inputs_called(network, key)
                is_text = isinstance(data, str) and given[name].dtype == object and name not in images
                if isinstance(data, str | os.PathLike) and not is_text:
                    files[name] = _absolute(data)
        return dataclasses.replace(self, given=given, _files=files, _images=images)

    def with_data(self, model: Model, inputs: Inputs) -> InputSpec:
        """Returns a copy with more of the inputs given. The others keep their data.

        Args:
            model: The model that the inputs are for.
            inputs: In any form that `Model.run` takes, or an InputSpec, of which the data and the text count.
        """
        new = inputs if isinstance(inputs, InputSpec) else InputSpec(inputs)
        old, new = self.read(model), new.replace(mean=self.mean, std=self.std).read(model)
        replaced = new.data(model) if new.text else {}
        given = {name: data for name, data in old.given.items() if name not in replaced} | dict(new.given)
        text = new.text or (None if text_input(model.network) in new.given else old.text)
        kept = old.replace(given=given, text=text)
        return dataclasses.replace(kept, _files={**kept._files, **new._files}, _images={**kept._images, **new._images})

    def data(self, model: Model, state: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Returns the inputs that are not samples, by name: those that are given, and those that the text gives.

        Args:
            model: The model that the inputs are for.
            state: The state of a session, whose cache the text follows.
        """
        spec = self.read(model)
        given = dict(spec.given)
        if not spec.text:
            return given
        return (
            prepare_inputs(model.network, encode_inputs(model.network, tuple(spec.text), {**(state or {}), **given}))
            | given
        )

    def resolve(
        self, model: Model, fed_back: Mapping[str, Any] | None = None, *, trials: bool = True
    ) -> ResolvedInputs:
        """Solves the model for these inputs and makes the samples. Raises if the parts contradict each other.

        Sizes that the model cannot take are not refused: they give a conflict in the facts, and a run that fails.

        Args:
            model: The model that the inputs are for.
            fed_back: The inputs that a session holds from its last call. They take the place of data and samples.
                It may also hold the rest of the session's state.
            trials: Whether to improve the samples by trial runs, as `Facts.sample_inputs` does.
        """
        if self.rename:
            return self._resolve_renamed(model, fed_back, trials)
        spec = self.read(model)
        held = spec.data(model, fed_back) | {
            name: data for name, data in (fed_back or {}).items() if name in model.inputs
        }
        facts = model.infer(spec.facts or None)
        solution = facts._inference.sure
        for name, size in spec.sizes.items():
            if name not in solution.input_symbols and name in model.infer().input_symbols:
                stated = listed([repr(each) for each in spec.facts])
                raise InputError(
                    f"You set {name} to {size}, but with what you stated for {stated} the inputs have no symbol "
                    f"{name!r}. Clear that size, or use the symbol in the shape."
                )
        said = [
            *statements.size_statements(solution, spec.sizes),
            *statements.assumption_statements(solution, spec.assume),
            *statements.data_statements(solution, held),
        ]
        statements.check_consistent(solution, said)
        if spec.conditions:
            facts = model.infer(spec.facts or None, spec.conditions)
        shortfall = None
        try:
            values = facts.sample_inputs(seed=spec.seed, given=held, trials=trials)
        except NoSamplesError as error:
            values, shortfall = error.inputs, error
        values = {name: values[name] for name in model.inputs if name in values}
        samples = {name: data for name, data in values.items() if name not in held}
        statements.check_samples(solution, said, samples)
        return ResolvedInputs(spec, facts, values, tuple(samples), shortfall)

    def _resolve_renamed(self, model: Model, fed_back: Mapping[str, Any] | None, trials: bool) -> ResolvedInputs:
        """Makes the samples under the old names, from which it guesses sizes, so that renaming keeps the run."""
        old = old_names(self.rename)
        sizes = {old.get(name, name): size for name, size in self.sizes.items()}
        unrenamed = self.replace(sizes=sizes, assume=[renamed_in(text, old) for text in self.assume], rename={})
        resolved = unrenamed.resolve(model, fed_back, trials=trials)
        spec = dataclasses.replace(resolved.spec, sizes=self.sizes, assume=self.assume, rename=self.rename)
        return resolved._replace(spec=spec, facts=model.infer(spec.facts or None, spec.conditions, rename=spec.rename))


class ResolvedInputs(NamedTuple):
    """What an InputSpec means for one model."""

    spec: InputSpec
    """The spec, with its files read."""
    facts: Facts
    values: dict[str, Any]
    """The data for a run, by name."""
    sampled: tuple[str, ...]
    """The names of the samples."""
    shortfall: NoSamplesError | None
    """Set if some samples could not be made, or if the model fails on all that were tried."""


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(path).expanduser().absolute()
