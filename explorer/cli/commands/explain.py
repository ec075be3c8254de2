"""`tgx explain`: how one element was made, and which elements of an earlier value it depends on."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import numpy as np

from explorer.api.debugger import Debugger
from explorer.cli.engine import add_engine_options, load_on_engine
from explorer.cli.inputs import add_init_option, add_inputs_option, given_or_sample_inputs
from explorer.cli.shared import SUCCESS, Commands, add_command, print_json, remark
from explorer.errors import InputError
from explorer.inputs.files.writing import to_json
from explorer.views.markup import printable


def add_to(commands: Commands) -> None:
    command = add_command(commands, explain, "show the arithmetic that made one element", "a node that fails")
    command.add_argument("name", metavar="VALUE", help="the name of the value")
    command.add_argument(
        "index", metavar="INDEX", nargs="*", help="the element, like '0 3' or '0,3'; by default, the first NaN"
    )
    command.add_argument(
        "--iteration", type=int, action="append", metavar="N", help="repeat it for nested loops, outermost first"
    )
    command.add_argument(
        "--field",
        action="append",
        default=[],
        metavar="NAME",
        help="also its receptive field in this value; may be repeated",
    )
    add_inputs_option(command)
    add_init_option(command)
    add_engine_options(command)


def explain(options: Namespace) -> int:
    index, model = _index(options.index), load_on_engine(options)
    inputs, session = given_or_sample_inputs(model, options), model.session()
    if options.init:
        session.initialise(options.init, inputs)
    debugger = session.debug(inputs)
    _check_reached(debugger, model.network.value(options.name).name, options.iteration)
    told = debugger.explain(options.name, index or None, options.iteration)
    fields = {name: debugger.receptive_field(told.name, told.index, name, options.iteration) for name in options.field}
    if not options.json:
        print(told)
        for name, field in fields.items():
            print(printable(f"In '{name}' it depends on {_extent(field)}."))
        return SUCCESS

    def record(element: Any) -> dict[str, Any]:
        value = to_json(element.value)
        return {"name": element.name, "index": element.index, "iterations": element.iterations, "value": value}

    about = {"node": told.node and told.node.name, "is_exact": told.is_exact, "text": str(told), "notes": told.notes}
    positions = {name: _positions(field).tolist() for name, field in fields.items()}
    print_json({**record(told), **about, "terms": list(map(record, told.terms)), "fields": positions})
    return SUCCESS


def _check_reached(debugger: Debugger, name: str, iteration: Any) -> None:
    """Raises the error of a node that fails, if the run then lacks the value."""
    try:
        debugger.value(name, iteration)
    except InputError as missing:
        debugger.resume()
        if debugger.error is None:
            raise
        remark(str(missing))
        raise debugger.error from None


def _index(words: list[str]) -> tuple[int, ...]:
    text = " ".join(words)
    try:
        return tuple(map(int, text.strip("[]()").replace(",", " ").split()))
    except ValueError:
        raise InputError(f"An index is a whole number for each axis, like '0 3' or '0,3', not {text!r}.") from None


def _positions(field: Any) -> Any:
    """A row for each marked element. In a sequence, the position of the tensor comes first."""
    if isinstance(field, np.ndarray):
        return np.argwhere(field)
    return np.array([(item, *at) for item, mask in enumerate(field) for at in np.argwhere(mask).tolist()], object)


def _extent(field: Any) -> str:
    positions, size = _positions(field), field.size if isinstance(field, np.ndarray) else sum(map(np.size, field))
    counted = f"{len(positions):,} of {size:,} elements"
    if positions.ndim != 2 or not positions.size:
        return counted
    box = (
        str(low) if low == high else f"{low}:{high + 1}"
        for low, high in zip(positions.min(0), positions.max(0), strict=True)
    )
    return f"{counted}, within [{', '.join(box)}]"
