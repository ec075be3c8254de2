"""Files from the Hugging Face hub, fetched once with the standard library."""

from __future__ import annotations

import hashlib
import http.client
import os
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from explorer.errors import ExplorerError

_PATIENCE_SECONDS = 30


class DownloadError(ExplorerError):
    """A file could not be fetched or kept."""


class HubUnreachableError(DownloadError):
    """The hub gave no file, for a reason that lies with the network."""


@dataclass(frozen=True)
class HubFile:
    repository: str
    file: str
    sha256: str
    size: str
    cached_as: str

    @property
    def url(self) -> str:
        hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
        return f"{hub.rstrip('/')}/{self.repository}/resolve/main/{self.file}"

    def fetch(self) -> Path:
        """Its place in the cache. Only a whole and unchanged file is ever put there."""
        folder = Path(os.environ.get("TGX_MODELS") or "~/.cache/tensor-graph-explorer").expanduser()
        path = folder / self.cached_as
        try:
            if not (path.is_file() and self._is_right(path.read_bytes())):
                folder.mkdir(parents=True, exist_ok=True)
                _write_whole(path, self._download(path))
        except OSError as error:
            raise DownloadError(
                f"Cannot keep '{path}': {error.strerror}. Set the environment variable TGX_MODELS to another folder."
            ) from None
        return path

    def _is_right(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256

    def _download(self, path: Path) -> bytes:
        print(f"Downloading {self.url} ({self.size}) to {path}", flush=True)
        by_hand = f"Or fetch that file on another machine, and save it here as '{path}'."
        try:
            with urllib.request.urlopen(self.url, timeout=_PATIENCE_SECONDS) as response:
                data: bytes = response.read()
        except (OSError, ValueError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code == 404:
                raise DownloadError(f"The hub no longer has {self.url}. Look for a newer release.") from None
            raise HubUnreachableError(
                f"Cannot reach {self.url} ({getattr(error, 'reason', error)}).\n"
                f"Only this lesson needs the network. Run this cell again when you are online. {by_hand}"
            ) from None
        if not self._is_right(data):
            raise DownloadError(
                f"What came from {self.url} is not the file that the lesson was written for, so it was not kept.\n"
                f"If this network asks you to sign in, do so and run this cell again. {by_hand}"
            )
        return data


def _write_whole(path: Path, data: bytes) -> None:
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
