"""Declares other sizes for a model's inputs."""

from __future__ import annotations

from collections.abc import Mapping

from explorer.analysis.edit.redeclaring import apply_edit, declarations_after, new_conflicts
from explorer.dims import Dim, Size, parse_size, substitute, symbol
from explorer.errors import InputError, suggestion
from explorer.formats.registry import writable_format
from explorer.graph import Network, ValueType
from explorer.graph.rewriting import Rewrite
from explorer.inputs.arguments import by_name, whole_number
from explorer.inputs.coercion import misfit
from explorer.inputs.preparation import Inputs
from explorer.inputs.stated_facts import stated_facts
from explorer.notes import note
from explorer.solver import Fact
from explorer.solver.engine.declarations import merged_with_stated
from explorer.solver.inference import Inference


def with_inputs(inference: Inference, inputs: Inputs, sizes: Mapping[str, int | str] | None) -> Network:
    """The network with these input types. Raises InputError if no run could succeed with them."""
    network = inference.network
    writable_format(network, "given other inputs", "To see the shapes for other inputs, use model.infer(inputs).")
    stated = _with_sizes(inference, sizes) | stated_facts(network, inputs)
    result = declare_inputs(network, stated)
    found = Inference(result)
    if conflicts := new_conflicts(found, inference):
        # A conflict of the new model would say that the file declares what the user has stated.
        conflict = (new_conflicts(Inference(network, stated), inference) or conflicts)[0]
        raise InputError(
            f"The model cannot run with these inputs. {conflict}",
            details=["If the export has baked a size in, `model.repair` or `tgx repair` may be able to free it."],
        )
    for pinned in found.pinned_sizes if not inference.pinned_sizes else ():
        note(f"{pinned}, because of '{pinned.node}'. `model.repair` or `tgx repair` may be able to free it.")
    return result


def declare_inputs(network: Network, stated: Mapping[str, Fact]) -> Network:
    """The network with these facts merged into the types of its inputs. Inputs that share a named size follow."""
    merged, bound, overrules = merged_with_stated(network, stated)
    for name, fact in merged.items():
        _check_can_declare(network, name, fact)
    declared: dict[str, ValueType] = {}
    if not overrules:  # the file's other declarations still hold, in terms of the new sizes
        known = {name: Fact.of(value.declared) for name, value in network.values.items() if value.declared.shape}
        declared = {name: fact.map(lambda size: substitute(size, bound)) for name, fact in known.items()}
    edit = Rewrite(declarations_after(network, merged if overrules else (), declared | merged))
    return apply_edit(writable_format(network, "given other inputs"), network, edit)


def _with_sizes(inference: Inference, sizes: Mapping[str, int | str] | None) -> dict[str, Fact]:
    """The facts of the inputs that have one of these symbols, with the symbols replaced."""
    solution = inference.sure
    new: dict[str, Size] = {}
    for name, size in by_name(sizes, "sizes", "symbols to numbers or names").items():
        if name not in solution.input_symbols:
            raise InputError(f"No input has a size called {name!r}.{suggestion(name, solution.input_symbols)}")
        parsed = parse_size(size, symbol) if isinstance(size, str) else size
        new[name] = parsed if isinstance(parsed, Dim) else whole_number(parsed, name)
    shapes = {name: Fact(None, solution.inputs[name].shape) for name in inference.network.required_inputs}
    return {
        name: fact.map(lambda size: substitute(size, new)) for name, fact in shapes.items() if fact.symbols & new.keys()
    }


def _check_can_declare(network: Network, name: str, fact: Fact) -> None:
    if name not in network.graph.inputs:
        raise InputError(f"'{name}' is not an input of the model, so its type follows from the nodes.")
    default = network.values[name].weight
    if default and (default.dtype != fact.dtype or (fact.shape is not None and misfit(default.shape, fact.shape))):
        raise InputError(
            f"The optional input '{name}' cannot be {fact}, because its default is {default}.",
            advice="Give it another default first, with model.replace().",
        )
