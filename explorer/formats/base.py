"""The interface between a model format and the rest of the explorer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from explorer.graph import Network, Node, ValueType
    from explorer.graph.rewriting import Guard, Rewrite
    from explorer.io.files import File
    from explorer.io.writing import Target, Writer


class Format(ABC):
    """A model format. A subclass needs `name`, `sniff` and `read`; the other members have defaults."""

    name: str
    """Shown in summaries. Networks carry it as their `format`."""
    options: tuple[str, ...] = ()
    """The keyword arguments of `explorer.load` that it takes."""
    suffixes: tuple[str, str] | None = None
    """The suffixes of the graph's file and the weights' file, if these form a pair. Either one opens the model."""
    folder_files: tuple[str, ...] = ()
    """File names that make the whole folder around them one model."""
    channels_last = False
    """Whether an image is laid out as NHWC when the input's shape allows NCHW too."""
    runtimes: tuple[str, ...] = ()
    """The external runtimes that can run its models, for `explorer.compare`."""
    renumbers_names = False
    """Whether its converter gives related tensors one name, with numbers after it that differ between conversions."""
    text_start = ""
    """How its text form starts, if it has one. `%%graph` shows this when it cannot recognise a cell."""

    @property
    def short_name(self) -> str:
        """The name to use in a list of formats."""
        return self.name

    @abstractmethod
    def sniff(self, head: bytes) -> bool:
        """Whether a file that starts with `head`, up to 64 KiB after decompression, is in this format."""

    @abstractmethod
    def read(self, file: File, **options: Any) -> Network:
        """Reads a file that `sniff` accepted. Raises ModelError if it is damaged."""

    def accepts(self, source: object) -> bool:
        """Whether a Python object, such as a parsed message, is a model in this format."""
        return False

    def read_object(self, source: Any, **options: Any) -> Network:
        """Reads an object that `accepts` accepted."""
        raise NotImplementedError

    def default_attributes(self, network: Network, node: Node) -> Mapping[str, Any]:
        """The values that a node's attributes have if its file leaves them out."""
        return {}

    def opsets(self, network: Network) -> Mapping[str, int]:
        """The version of each domain's ops, if the file states one for all its nodes."""
        return {}

    def is_standard_op(self, op_type: str) -> bool:
        """Whether this op type, written without a domain, names an op of the format's specification."""
        return False

    def quantiser_name(self, network: Network, node: Node) -> str:
        """What the format's quantiser calls a node in its list of nodes to leave out."""
        return node.file_name or node.name

    def diagnose(self, file: File) -> None:  # noqa: B027 - optional
        """Called for a file that no format accepts. Raises ModelError if this format can say what the file is."""

    def check_cell(self, file: File, network: Network) -> None:  # noqa: B027 - optional
        """Called for a model typed in a `%%graph` cell. Raises ModelError for mistakes that `read` lets pass."""


class WritableFormat(Format):
    """A format whose models can be saved and folded."""

    @abstractmethod
    def save(
        self, network: Network, type_of: Callable[[str], ValueType], path: Any, companions: Mapping[Target, Writer]
    ) -> None:
        """Writes the network, with the types that `type_of` gives, and the `companions` in the same transaction."""

    @abstractmethod
    def rewrite(self, network: Network, changes: Rewrite) -> Network:
        """A new network with the changes applied."""

    @abstractmethod
    def can_check(self, network: Network, guard: Guard) -> bool:
        """Whether `rewrite` can express this run-time check with the format's ops."""

    @abstractmethod
    def source_of_part(self, whole: Network, part: Network) -> Any:
        """The `source` that a network extracted from `whole` needs in order to be saved."""
