"""Downloads files from the Hugging Face hub into the explorer's model folder."""

from __future__ import annotations

import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from explorer.errors import ExplorerError


class DownloadError(ExplorerError):
    """A file could not be fetched or kept."""


class HubUnreachableError(DownloadError):
    """The download failed because of the network or the hub."""


def model_folder() -> Path:
    return Path(os.environ.get("TGX_MODELS") or "~/.cache/tensor-graph-explorer").expanduser()


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    file: str
    sha256: str
    size: str
    cached_as: str

    @property
    def url(self) -> str:
        from huggingface_hub import hf_hub_url  # slow to import

        return hf_hub_url(self.repository, self.file, revision=self.revision, endpoint=_endpoint())

    def fetch(self) -> Path:
        """The file's path in the model folder. It is downloaded unless it is there with the right checksum."""
        path = model_folder() / self.cached_as
        try:
            if not self._matches(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(prefix=".tgx-", dir=path.parent) as scratch:
                    self._download(scratch, path).replace(path)
        except OSError as error:
            raise DownloadError(
                f"Cannot keep '{path}': {error.strerror}. Set the environment variable TGX_MODELS to another folder."
            ) from None
        return path

    def _matches(self, path: Path) -> bool:
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256

    def _download(self, scratch: str, path: Path) -> Path:
        from huggingface_hub import errors, hf_hub_download

        print(f"Downloading {self.url} ({self.size}) to {path}", flush=True)
        by_hand = f"Or fetch that file on another machine, and save it here as '{path}'."
        try:
            downloaded = hf_hub_download(
                self.repository, self.file, revision=self.revision, endpoint=_endpoint(), local_dir=scratch
            )
        except (errors.RemoteEntryNotFoundError, errors.RevisionNotFoundError):
            raise DownloadError(f"The hub no longer has {self.url}. Look for a newer release.") from None
        except errors.RepositoryNotFoundError:
            raise DownloadError(
                f"The hub refuses {self.url}. Check HF_TOKEN if you have set it, or look for a newer release."
            ) from None
        except Exception as error:  # the HTTP client's errors have no common base with the hub's
            if isinstance(error, OSError) and error.errno:  # the disk, not the network
                raise
            raise HubUnreachableError(
                f"Cannot reach {self.url} ({error.__cause__ or error}).\n"
                f"Only this lesson needs the network. Run this cell again when you are online. {by_hand}"
            ) from None
        if not self._matches(Path(downloaded)):
            raise DownloadError(
                f"What came from {self.url} is not the file that the lesson was written for, so it was not kept.\n"
                f"If this network asks you to sign in, do so and run this cell again. {by_hand}"
            )
        return Path(downloaded)


def _endpoint() -> str | None:
    """huggingface_hub reads HF_ENDPOINT only when it is imported, but a notebook may set it later."""
    return os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
