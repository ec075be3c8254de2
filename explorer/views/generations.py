"""A generation, and the place where two diverge, as a Display and as plain data."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from explorer.analysis.generation.choice import probabilities
from explorer.analysis.generation.record import Record, Stop, TokenDivergence
from explorer.phrases import count
from explorer.views.display import Display, Row, Section
from explorer.views.words import significant

_MOST_ROWS = 32
_CONTEXT_TOKENS = 12
_EARLY_STOPS = {
    Stop.FULL: "The model has a fixed length, and no room for more.",
    Stop.NOT_FINITE: "The scores for the next one are NaN or infinite.",
    Stop.FAILURE: "The call for the next one failed.",
}


def early_stop(record: Record) -> str:
    made = len(record.ids)
    cause = f" {record.error.message}" if record.error else ""
    advice = "" if record.stop is Stop.FULL else f" To look inside that call, use generation.debug({made})."
    return f"The generation stopped after {count(made, 'token')}. {_EARLY_STOPS[record.stop]}{cause}{advice}"


def display(record: Record) -> Display:
    ending = ", to the end of the text" if record.stop is Stop.END else ""
    tokens = Section.of("Tokens", range(len(record.ids)), lambda step: _token_row(record, step), _MOST_ROWS)
    sections = [
        Section("", [(record.text,)] if record.text else []),
        Section("Stopped early", [(early_stop(record),)] if record.stop.is_early else [], alarming=True),
        tokens,
    ]
    return Display(record.model_name, f"{count(len(record.ids), 'token')}{ending}, {record.sampling}", sections)


def _label(record: Record, token: int) -> str:
    return repr(record.tokenizer.label(token)) if record.tokenizer else f"#{token}"


def _token_row(record: Record, step: int) -> Row:
    token, chances = record.ids[step], probabilities(record.logits[step])
    rival = int(np.where(np.arange(len(chances)) == token, -1, chances).argmax())
    return (
        str(step),
        _label(record, token),
        f"{chances[token]:.1%}",
        f"against {_label(record, rival)}",
        f"{chances[rival]:.1%}",
    )


def record_of(record: Record) -> dict[str, Any]:
    return {
        "model": record.model_name,
        "ids": list(record.ids),
        "text": record.text,
        "probabilities": [
            float(probabilities(row)[token]) for row, token in zip(record.logits, record.ids, strict=True)
        ],
        "stopped": record.stop.value,
        "error": record.error and str(record.error),
    }


def divergence_display(divergence: TokenDivergence) -> Display:
    ours, theirs, token = divergence.ours, divergence.theirs, divergence.token
    if token is None or divergence.ids is None:
        sides = (("model", ours), ("other", theirs))
        stops = [(name, early_stop(side)) for name, side in sides if side and side.stop.is_early]
        lengths = len(ours.ids), len(divergence.other_ids)
        rest = "" if lengths[0] == lengths[1] else f", but one side has {max(lengths):,}"
        summary = f"{divergence.verdict}: the same {count(min(lengths), 'token')}{rest}"
        return Display("Generations", summary, [Section("Stopped early", stops, alarming=True)])
    before = ours.ids[max(token - _CONTEXT_TOKENS, 0) : token]
    context = repr(ours.tokenizer.decode(before)) if ours.tokenizer else str(before)
    rows = [
        (name, f"chose {_label(ours, own)}", *_closeness(side, token, own, rival))
        for name, side, (own, rival) in (("model", ours, divergence.ids), ("other", theirs, divergence.ids[::-1]))
    ]
    return Display(
        "Generations", f"diverge at token {token}" + (f", after {context}" if before else ""), [Section("", rows)]
    )


def _closeness(record: Record | None, step: int, own: int, rival: int) -> tuple[str, str]:
    if record is None:
        return "", ""
    chances = probabilities(record.logits[step])
    other = chances[rival] if rival < len(chances) else 0
    return f"{chances[own]:.1%} against {other:.1%}", f"by {significant(record.lead(step, rival), 3)} in the logits"


def divergence_record(divergence: TokenDivergence) -> dict[str, Any]:
    margins = [margin if margin is not None and math.isfinite(margin) else None for margin in divergence.margins]
    ids = divergence.ids and list(divergence.ids)
    return {"verdict": divergence.verdict, "token": divergence.token, "ids": ids, "margins": margins}
