"""The labels of one model's values."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from explorer.analysis.labels.classes import CONFIG, class_names, score_axes
from explorer.analysis.labels.kinds import BatchLabels, ClassLabels, TokenLabels
from explorer.analysis.labels.tokens import TokenAxes
from explorer.graph import Network
from explorer.inputs.text.roles import Role, input_with, vocabulary_size
from explorer.inputs.text.seen import Tokens, tokens_of_rows
from explorer.inputs.text.tokenizer import has_tokenizer, tokenizer_of
from explorer.io.companions import companion
from explorer.solver.inference import Inference


class LabelFinder:
    """Analyses the graph on first use, and only if the model has tokens or names for its classes."""

    def __init__(self, network: Network, inference: Inference, roles: Mapping[str, Role]) -> None:
        self._network, self._inference, self._roles = network, inference, roles
        self._token_axes = functools.cache(functools.partial(TokenAxes, inference, roles))

    def labels(
        self,
        name: str,
        shape: Sequence[int],
        tokens: Tokens | None,
        inputs: Mapping[str, Any],
        feedback: Mapping[str, str],
    ) -> dict[int, Sequence[str]]:
        """For each axis of a tensor that has labels in a call with these tokens and inputs, one for each position."""
        found = {} if tokens is None else self._tokens(name, shape, tokens, inputs, feedback)
        axis = self._score_axes.get(name, len(shape))
        if axis < len(shape) and (classes := self._classes(shape[axis])):
            found[axis] = classes
        return found

    def _tokens(
        self, name: str, shape: Sequence[int], tokens: Tokens, inputs: Mapping[str, Any], feedback: Mapping[str, str]
    ) -> dict[int, Sequence[str]]:
        rows, tokenizer = tokens_of_rows(tokens, inputs, self._roles), tokenizer_of(self._network)
        axes, label = self._token_axes(len(rows) > 1), tokenizer.label if tokenizer else "#{}".format
        ids = [axes.ids(name, shape, row, inputs, feedback) for row in rows]
        found: dict[int, Sequence[str]] = {}
        for axis in (axis for axis in ids[0] if all(axis in each for each in ids)):
            labels = [TokenLabels(map(label, each[axis])) for each in ids]
            found[axis] = BatchLabels.of(labels, axes.batch_axis(name)) if len(rows) > 1 else labels[0]
        return found

    def _classes(self, size: int) -> ClassLabels | None:
        ids = input_with(Role.IDS, self._roles)
        if ids and size == vocabulary_size(self._inference, ids) and (tokenizer := tokenizer_of(self._network)):
            return ClassLabels(size, tokenizer.label)
        return ClassLabels(size, self._class_names.__getitem__) if size == len(self._class_names) else None

    @functools.cached_property
    def _score_axes(self) -> dict[str, int]:
        has_names = has_tokenizer(self._network) or companion(self._network.file, CONFIG)
        return score_axes(self._inference) if has_names else {}

    @functools.cached_property
    def _class_names(self) -> list[str]:
        return class_names(self._network)
