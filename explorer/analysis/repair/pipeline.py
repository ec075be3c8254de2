"""Finds a repair for baked sizes, checks it, and says what to change in the export where there is none."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from explorer.analysis.edit.input_types import declare_inputs
from explorer.analysis.edit.redeclaring import apply_edit, declarations_after
from explorer.analysis.repair.additions import nodes_in_original
from explorer.analysis.repair.obstacles import Obstacle, obstacles, pinned_numbers, traced_sizes
from explorer.analysis.repair.repeated_constants import with_expands
from explorer.analysis.repair.search import Search, Trial
from explorer.analysis.repair.sites import Change, find_sites
from explorer.analysis.repair.verification import CheckFailed, Verifier
from explorer.dims import Dim, Size, identifier, substitute, symbol, symbols_of
from explorer.errors import InputError
from explorer.formats.registry import writable_format
from explorer.graph import Network
from explorer.graph.axis_roles import AxisRole
from explorer.graph.rewriting import Rewrite
from explorer.inputs.preparation import Inputs
from explorer.inputs.stated_facts import stated_facts
from explorer.phrases import listed
from explorer.solver import Fact
from explorer.solver.blame.silent import silent_sizes
from explorer.solver.inference import Inference

_MAX_CHECKED = 4  # each costs several runs
_BATCH = re.compile(r"batch|^(bs|bsz)$", re.IGNORECASE)
_SHORT_FOR_BATCH = re.compile(r"^[nb]$", re.IGNORECASE)
_LENGTH = re.compile(r"seq|time|len|frame|token|step|^t$", re.IGNORECASE)
_MAX_SITES_TOLD = 8
_EXPORT = (
    "Change the model's code as needed, so that it takes sizes from tensors, as in x.shape[0], and never through int() "
    "or len(). Then export again with the axis declared as dynamic, from an example in which it is larger than 1."
)


@dataclass(frozen=True)
class Outcome:
    network: Network | None = None
    """The repaired network, if it has passed the checks."""
    freed: Mapping[str, int] = field(default_factory=dict)
    changes: Sequence[Change] = ()
    checks: Sequence[str] = ()
    stuck: Mapping[str, int | None] = field(default_factory=dict)
    advice: Sequence[str] = ()


def find_repair(inference: Inference, inputs: Inputs) -> Outcome:
    """Frees as many of the baked sizes as it can. `inputs` may name sizes that the file declares as numbers."""
    original = inference.network
    writable_format(original, "repaired", "Change the export, so that it takes each size from a tensor.")
    if inference.violations:
        raise InputError(f"The model fails at every size, so no size is to blame. {inference.conflicts[0]}")
    stated = stated_facts(original, inputs)
    loosened, declared = _loosened(original, stated)

    @functools.cache
    def declaring(free: frozenset[str]) -> Inference:
        """A declared number that cannot be freed stays declared, so that runtimes go on refusing other sizes."""
        numbers = {name: number for name, number in declared.items() if name not in free}
        facts = {name: fact.map(lambda size: substitute(size, numbers)) for name, fact in loosened.items()}
        return Inference(declare_inputs(original, facts)) if free else inference

    loosest = declaring(frozenset(declared))
    pinned = pinned_numbers(loosest) | declared
    free = traced_sizes(loosest, pinned)
    baked = [*free, *sorted(symbols_of(*(site.follows for site in loosest.baked_sizes)))]
    if not baked:
        if stated and (conflicts := Inference(original, stated).conflicts):
            raise InputError(f"These inputs fail, but no baked size was found that explains it. {conflicts[0]}")
        return _repair_merged_batch(original, loosest)
    outcome, advice, wanted = Outcome(), [], _wanted_sizes(loosest, stated)
    while free and outcome.network is None:
        try:
            outcome = _repair(original, declaring(frozenset(declared.keys() & free)), free, wanted)
        except CheckFailed as failure:
            # A batch is given up last, since the other sizes may be what stands in its way.
            blamed = failure.symbols or frozenset(free)
            blamed = blamed - _batches(loosest, free) or blamed
            free = {name: number for name, number in free.items() if name not in blamed}
            advice.append(f"No repair can be offered for {listed(sorted(blamed))}: {failure}.")
    stuck = {name: pinned.get(name) for name in baked if name not in free}
    advice += [*_advice_on_sites(loosest, stuck), _EXPORT] if stuck else []
    return replace(outcome, stuck=stuck, advice=advice)


def _repair_merged_batch(original: Network, inference: Inference) -> Outcome:
    """A Reshape to `[1, -1]` may merge the samples without any conflict. Then no output has the batch as an axis."""
    axes = {str(size) for name in original.graph.outputs for size in inference.fact(name).shape or ()}
    traced = dict.fromkeys(_batches(inference, inference.sure.input_symbols.keys() - axes), 1)
    with contextlib.suppress(CheckFailed):  # the model may be meant to merge them
        if traced and (outcome := _repair(original, inference, traced, {})).changes:
            return outcome
    return Outcome()


def _repair(original: Network, inference: Inference, traced: Mapping[str, int], wanted: Mapping[str, int]) -> Outcome:
    """The first repair that frees all these sizes and passes the checks. Raises CheckFailed if there is none."""
    batches = _batches(inference, traced)
    inference = with_expands(inference, batches)
    originals = nodes_in_original(original, inference.network)
    search = Search(inference.network, traced, find_sites(inference.sure, traced, batches, inference.baked_sizes))
    failures = [_blocked(search.best.obstacles[0])] if search.best.obstacles else []
    for trial in itertools.islice(search.solutions(), _MAX_CHECKED):
        try:
            repaired, changes = _applied(inference.network, trial)
            if left := obstacles(solved := Inference(repaired), traced):
                raise _blocked(left[0])
            # Runs show a batch that is baked into arithmetic. For other sizes there are no results to compare with.
            lengths = {name: number for name, number in traced.items() if name not in batches}
            for site in (*solved.baked_sizes, *silent_sizes(solved.sure, lengths)):
                if symbols := symbols_of(site.follows).intersection(traced):
                    raise CheckFailed(str(site), symbols)
            checks = Verifier(original, solved, traced, batches, wanted).verify()
        except CheckFailed as failure:
            failures.append(failure)
        else:
            changes = [replace(change, node=originals[change.node].name) for change in changes]
            return Outcome(repaired, dict(traced), changes, checks)
    raise failures[0]


def _applied(network: Network, trial: Trial) -> tuple[Network, list[Change]]:
    changes, targets = trial.changes(), {}
    for change, target in changes.items():
        if target is None:
            raise CheckFailed(f"no value within reach of '{change.node}' has the size that it needs")
        targets[change.node] = target
    type_of = declarations_after(network, [network.node(name).outputs[0] for name in targets], {})
    edit = Rewrite(type_of, targets=targets, prune=True)
    return apply_edit(writable_format(network, "repaired"), network, edit), list(changes)


def _blocked(obstacle: Obstacle) -> CheckFailed:
    node = obstacle.node
    place = f" ({node.location})" if node.location_worth_telling else ""
    return CheckFailed(f"{node.title}{place} allows no other size ({obstacle.reason.rstrip('.')})", obstacle.symbols)


def _loosened(network: Network, stated: Mapping[str, Fact]) -> tuple[dict[str, Fact], dict[str, int]]:
    """The inputs with a symbol for each declared number that is stated otherwise, and the number for each symbol."""
    loosened: dict[str, Fact] = {}
    numbers: dict[str, int] = {}
    labels: dict[tuple[int, int], str] = {}  # axes that are alike, as of ids and their mask, share a symbol
    for name, fact in stated.items():
        declared = network.values[name].declared
        if name not in network.graph.inputs or fact.shape is None or declared.shape is None:
            continue
        if len(fact.shape) != len(declared.shape):
            raise InputError(f"The input '{name}' is {declared}. A repair cannot give it the rank of {fact}.")
        shape: list[Size | None] = list(declared.shape)
        for axis, (old, new) in enumerate(zip(declared.shape, fact.shape, strict=True)):
            if isinstance(old, int) and new not in (None, old):
                made_up = labels.setdefault((axis, old), f"{name}_axis{axis}" if axis else "batch")
                label = identifier(str(new) if isinstance(new, Dim) else made_up)
                if numbers.setdefault(label, old) != old:
                    raise InputError(f"'{label}' cannot stand for both {numbers[label]} and {old}. Use two names.")
                shape[axis] = symbol(label)
                loosened[name] = Fact(None, tuple(shape))
    return loosened, numbers


def _wanted_sizes(inference: Inference, stated: Mapping[str, Fact]) -> dict[str, int]:
    """The numbers that the user has stated for the inputs' symbols."""
    return {
        str(size): number
        for name, fact in inference.sure.inputs.items()
        for size, number in zip(fact.shape or (), stated.get(name, fact).shape or (), strict=False)
        if isinstance(size, Dim) and isinstance(number, int)
    }


def _batches(inference: Inference, names: Iterable[str]) -> frozenset[str]:
    """The symbols that count samples: by their role, and by their name or else as a first axis that is no length.

    `n` and `b` name lengths too, so on a later axis they count only after a length, as in the shape `[time, b, 16]`.
    """
    inputs = inference.sure.inputs
    roles = [
        (inference.axis_roles.get((name, axis)), size)
        for name, fact in inputs.items()
        for axis, size in enumerate(fact.shape or ())
    ]
    by_role = symbols_of(*(size for role, size in roles if role is AxisRole.BATCH))
    lengths = symbols_of(*(size for role, size in roles if role not in (None, AxisRole.BATCH)))
    symbols = inference.sure.input_symbols.keys()
    first = symbols_of(*(fact.shape[0] for fact in inputs.values() if fact.shape))
    by_name = (
        [name for name in symbols if _BATCH.search(name)]
        or [name for name in first - lengths if not _LENGTH.search(name)]
        or [name for name in symbols - lengths if _SHORT_FOR_BATCH.search(name) and first and not by_role]
    )
    return by_role.union(by_name).intersection(names)


def _advice_on_sites(inference: Inference, stuck: Collection[str]) -> Iterator[str]:
    """What to change in the export, for each baked site of the sizes that could not be freed."""
    sites = [site for site in inference.baked_sizes if not symbols_of(site.follows).isdisjoint(stuck)]
    for site in sites[:_MAX_SITES_TOLD]:
        location = inference.network.node(site.node).location_worth_telling
        where = "In the model's code" if location is None else f"At {location}" if location.file else f"In {location}"
        if site.attribute is not None:
            yield f"{site}. {where}, use an op that takes that size from the input's shape, since an attribute cannot."
        elif site.axis is None:
            yield f"{site}. {where}, compute that size from the input's shape."
        else:
            yield (
                f"{site}. {where}, build that tensor from the input's shape, or slice or expand it to that size. "
                "If it holds learned weights, resize or pool the data to fit them."
            )
    if len(sites) > _MAX_SITES_TOLD:
        yield f"`facts.baked_sizes` lists {len(sites) - _MAX_SITES_TOLD} more."
