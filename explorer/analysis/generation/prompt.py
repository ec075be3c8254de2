"""Turns the prompt of a generation into token ids, or into the inputs of an encoder of sound or images."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from explorer.errors import InputError
from explorer.graph import Network, ValueType
from explorer.graph.dtypes import INT64, is_float
from explorer.inputs.coercion import as_array
from explorer.inputs.files.sounds import Sound
from explorer.inputs.files.spectrograms import log_mel_for
from explorer.inputs.preparation import prepare_inputs
from explorer.inputs.text.prompts import read_text
from explorer.inputs.text.tokenizer import HOW_TO_GIVE, Tokenizer
from explorer.notes import collected_notes


def prompt_ids(prompt: Any, tokenizer: Tokenizer | None, vocabulary: int) -> list[int]:
    """`prompt` is text, a Path of text, ids, or what a tokenizer returned. `vocabulary` is 0 if it is not known."""
    if isinstance(prompt, os.PathLike):
        prompt = read_text(Path(prompt).expanduser()).removesuffix("\n")
    if isinstance(prompt, str):
        if tokenizer is None:
            raise InputError("The prompt is text, so the model needs a tokenizer.", advice=HOW_TO_GIVE)
        ids = tokenizer.encode(prompt)
    elif isinstance(prompt, Mapping) and "input_ids" in prompt:
        ids = _one_row(prompt["input_ids"])
        mask = _one_row(prompt["attention_mask"]) if "attention_mask" in prompt else [1] * len(ids)
        ids = [token for token, is_real in zip(ids, mask, strict=False) if is_real]
    else:
        ids = _one_row(getattr(prompt, "ids", prompt))
    if not ids:
        raise InputError("The prompt has no tokens. Give at least one.")
    if outside := [token for token in ids if token < 0 or 0 < vocabulary <= token]:
        size = f" of {vocabulary:,} tokens" if vocabulary else ""
        advice = "Check that the tokenizer is the model's own." if isinstance(prompt, str) else "Check the ids."
        raise InputError(f"The prompt has the id {outside[0]}, outside the model's vocabulary{size}.", advice=advice)
    return ids


def _one_row(data: Any) -> list[int]:
    if isinstance(data, list | tuple) and data and isinstance(data[0], str):
        raise InputError("The prompt is a list of texts. Give one text, or a list of ids.")
    with collected_notes():  # ids may have any integer dtype
        array = as_array("The prompt", data, ValueType(INT64))
    if array.shape[:-1] not in ((), (1,)):
        raise InputError(f"The prompt has the shape {list(array.shape)}. Give the ids of one sequence.")
    return array.ravel().tolist()


def media_inputs(network: Network, name: str, prompt: Any) -> dict[str, Any]:
    """The inputs for a prompt that goes to the input `name`. Whisper also takes samples, at its own rate."""
    if isinstance(prompt, Mapping):
        return prepare_inputs(network, prompt, copy=True)
    expected = network.values[name].declared
    is_samples = isinstance(prompt, np.ndarray) and prompt.ndim == 1 and is_float(prompt.dtype)
    if is_samples and (log_mel := log_mel_for(network, expected)):
        sound = Sound(prompt.astype(np.float64)[:, None], log_mel.sampling_rate, "the samples")
        prompt = log_mel.of("The prompt", sound, expected)
    return prepare_inputs(network, {name: prompt}, copy=True)
