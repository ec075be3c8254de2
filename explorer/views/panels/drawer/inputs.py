"""The forms for sample inputs, inputs from a file, and the facts that the solver starts from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from explorer.views.markup import Markup, tag
from explorer.views.panels.elements import button, field, form, section, submit
from explorer.views.words import shorten


def sampling(sizes: Mapping[str, int | None], fixed: Mapping[str, int], seed: int) -> Markup:
    """The form for sample inputs. An empty size is chosen automatically, and shows its value as a placeholder."""
    fields = [
        field(symbol, f"size {symbol}", value=fixed.get(symbol), placeholder=size, inputmode="numeric")
        for symbol, size in sizes.items()
    ]
    seeding = field("seed", "seed", value=seed, inputmode="numeric")
    return section("Run on samples", [form("sample", fields, seeding, submit("Run"))])


def files(names: Sequence[str], notes: Sequence[str]) -> Markup:
    options = [tag("option", shorten(name, 40), value=at) for at, name in enumerate(names)]
    target = tag("select", tag("option", "all inputs", value=""), options, name="target")
    fields = form(
        "load",
        tag("label", tag("span", "for"), target),
        field("path", "path", placeholder=".npz, .npy, JSON, image, WAV"),
        submit("Load"),
        tag("label", "Upload…", tag("input", type="file"), class_="action upload"),
    )
    return section("Run on a file", [fields, *(tag("p", tag("small", note)) for note in notes)])


def statements(facts: Mapping[str, str], assumed: Sequence[str], is_edited: bool) -> Markup:
    fields = form(
        "state",
        (field(shorten(name, 40), f"fact {at}", value=fact) for at, (name, fact) in enumerate(facts.items())),
        field("assume", "assume", value="; ".join(assumed), placeholder="H % 32 == 0; seq <= 128"),
        submit("Infer"),
        button("Reset", "unstate") if is_edited else None,
    )
    caveat = tag("p", tag("small", "The shapes shown hold only for inputs that fit these.")) if is_edited else Markup()
    return section("Infer shapes from", [fields, caveat], "statements")
