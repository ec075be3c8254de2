"""One interface for `tokenizer.json` and for the tokenizer objects of `tokenizers` and `transformers`."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from explorer.errors import InputError, ModelError
from explorer.graph import Network
from explorer.io.companions import companion, companion_settings, read_object
from explorer.io.files import DiskFile, File

FILE_NAME = "tokenizer.json"
HOW_TO_GIVE = f"Put its {FILE_NAME} beside the model, or give one as `tokenizer` (in tgx, --tokenizer)."

_found: WeakKeyDictionary[Network, Tokenizer] = WeakKeyDictionary()


class Encoding(NamedTuple):
    ids: list[int]
    segments: list[int]
    """For each token, 0 in the first text of a pair and usually 1 in the second."""


class Tokenizer:
    """Converts between text and token ids. It is the value of `Model.tokenizer`.

    Attributes:
        file: The file that it was read from, if that is known.
    """

    def __init__(self, backend: Any, file: File | None = None) -> None:
        self._backend, self.file = backend, file
        # From version 1.0, `tokenizers` encodes only with a compiled tokenizer.
        self._codec = backend if hasattr(backend, "encode") else backend.compile()

    def __repr__(self) -> str:
        return f"<Tokenizer from {self.file}>" if self.file else "<Tokenizer>"

    def encode(self, text: str) -> list[int]:
        """The ids of a text, with any special tokens that the tokenizer adds, and no padding."""
        return self.encoding(text).ids

    def encoding(self, text: str | tuple[str, str]) -> Encoding:
        """The ids and segments of a text, or of a pair such as a question and a passage."""
        codec = self._codec
        with _library_errors("The tokenizer cannot encode this text"):
            if callable(codec):  # from transformers
                found = codec(*([text] if isinstance(text, str) else text), return_attention_mask=True)
                ids, segments, mask = found["input_ids"], found.get("token_type_ids"), found["attention_mask"]
            else:
                takes_two = isinstance(text, tuple) and hasattr(codec, "no_padding")  # before version 1.0
                found = codec.encode(*text) if takes_two else codec.encode(text)
                ids, segments, mask = found.ids, found.type_ids, found.attention_mask
        kept = [at for at, is_real in enumerate(mask) if is_real]
        return Encoding([ids[at] for at in kept], [segments[at] if segments else 0 for at in kept])

    def decode(self, ids: Iterable[int]) -> str:
        """The text of the ids, without special tokens."""
        known = [int(each) for each in ids if self._piece(int(each)) is not None]
        return self._codec.decode(known, skip_special_tokens=True)

    def label(self, token: int) -> str:
        """How to show one token: its text, or its entry in the vocabulary if it is only a part of a character."""
        if (piece := self._piece(int(token))) is None:
            return f"#{token}"
        text = self._codec.decode([int(token)], skip_special_tokens=False)
        return piece if not text or "\N{REPLACEMENT CHARACTER}" in text else text

    def id_of(self, piece: str) -> int | None:
        """The id of an entry in the vocabulary, such as "</s>", or None."""
        codec = self._codec
        token = codec.convert_tokens_to_ids(piece) if callable(codec) else codec.token_to_id(piece)
        return token if token is not None and self._piece(token) == piece else None

    def special(self, kind: str) -> int | None:
        """The id of the "eos" or "pad" token, if the tokenizer or the settings beside it name one."""
        if isinstance(token := getattr(self._backend, f"{kind}_token_id", None), int):
            return token
        piece = companion_settings(self.file, "tokenizer_config.json").get(f"{kind}_token")
        piece = piece.get("content") if isinstance(piece, dict) else piece
        return self.id_of(piece) if isinstance(piece, str) else None

    def _piece(self, token: int) -> str | None:
        codec = self._codec
        try:
            return codec.convert_ids_to_tokens(token) if callable(codec) else codec.id_to_token(token)
        except (IndexError, OverflowError):
            return None


def open_tokenizer(source: Any) -> Tokenizer:
    """`source` is a `tokenizer.json`, its folder, or a tokenizer of `tokenizers` or `transformers`."""
    if isinstance(source, Tokenizer):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(os.fsdecode(source)))
        file = DiskFile(path / FILE_NAME if os.path.isdir(path) else path)
        if not file.exists():
            raise InputError(file.absence(), advice=f"`tokenizer` is a {FILE_NAME}, its folder or a tokenizer object.")
        return _read(file)
    if not isinstance(source, type):
        if hasattr(source, "convert_ids_to_tokens") and callable(source):
            folder = getattr(source, "name_or_path", "")
            return Tokenizer(source, DiskFile(Path(folder, FILE_NAME)) if folder and os.path.isdir(folder) else None)
        if hasattr(source, "id_to_token") or (hasattr(source, "compile") and hasattr(source, "to_str")):
            with _library_errors("The tokenizer cannot be used"):
                return Tokenizer(source)
    raise InputError(
        f"`tokenizer` is a {FILE_NAME}, its folder, or a tokenizer of `tokenizers` or `transformers`, "
        f"not a {type(source).__name__}."
    )


def has_tokenizer(network: Network) -> bool:
    """Whether `tokenizer_of` has one to return. It reads no file."""
    return network.tokenizer is not None or network in _found or companion(network.file, FILE_NAME) is not None


def tokenizer_of(network: Network) -> Tokenizer | None:
    """The tokenizer that was given for the model, or else the one beside its file."""
    if network.tokenizer is None and network not in _found and (file := companion(network.file, FILE_NAME)):
        _found[network] = _read(file)
    return network.tokenizer or _found.get(network)


def _read(file: File) -> Tokenizer:
    try:
        description = read_object(file)
    except ModelError as error:
        raise InputError(f"The tokenizer cannot be read. {error}") from None
    # A file keeps the truncation of its last use, which would drop the end of a text without a word.
    return described_tokenizer(description | {"truncation": None, "padding": None}, file)


def described_tokenizer(description: Mapping[str, Any], file: File | None = None) -> Tokenizer:
    """`description` is the content of a `tokenizer.json`."""
    import tokenizers  # few runs need it

    with _library_errors(f"{file or 'This'} is not a {FILE_NAME} that `tokenizers` can read"):
        return Tokenizer(tokenizers.Tokenizer.from_str(json.dumps(description)), file)


@contextlib.contextmanager
def _library_errors(what: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # `tokenizers` raises plain Exceptions, and its panics are not even those
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{what}: {str(error).rstrip('.')[:200]}.") from None
