"""The record of one baked size."""

from __future__ import annotations

from dataclasses import dataclass

from explorer.dims import Size
from explorer.graph import SourceLocation
from explorer.solver.blame.provenance import InputAxis


@dataclass(frozen=True, kw_only=True)
class BakedSize:
    """A number in a constant or an attribute that has to follow the size of an input, but cannot."""

    node: str
    """The node that reads the number, such as a Reshape, or the Add that applies a mask."""
    operand: int | None = None
    """The position of the operand among that node's inputs. None if the number is in an attribute."""
    attribute: str | None = None
    element: int | None = None
    """The flat index in the operand's or attribute's value, as in a target shape or a slice's bound."""
    axis: int | None = None
    """The operand's axis, if the number is the size of one, as in a mask, a table or an initial state."""
    constant: str | None = None
    """The weight or constant that the number comes from. None if the number is in an attribute."""
    value: int
    follows: Size
    """The size that it should be, in the symbols of the inputs."""
    input_axis: InputAxis | None = None
    """The input and the axis whose size that is, if it is exactly one of those."""
    fails_at: str | None = None
    """The node that fails at other sizes. None if a run may go on with a wrong shape or wrong values."""
    is_limit: bool = False
    """Smaller inputs work, as with a position table that is cut to the input's length."""
    is_certain: bool = True
    """False if the number may be right as it is: it may equal the size by chance, or `fails_at` may be at fault."""
    location: SourceLocation | None = None
    """The module, file and line of `node`, if the model records them."""

    def __str__(self) -> str:
        holder = f"'{self.attribute or self.constant}'"
        reader = f"'{self.node}'" + (f" ({self.location.with_module})" if self.location and self.location.file else "")
        if not self.is_certain and self.fails_at is None:
            return (
                f"{holder} at {reader} seems to be made from {self.value} where it should follow {self.follows}; "
                "if so, other sizes give wrong values without an error"
            )
        verb = "limits" if self.is_limit else "fixes"
        part = "a size" if self.axis is None else f"axis {self.axis} of an operand"
        doubt = "" if self.is_certain else f", unless the size that '{self.fails_at}' expects is the baked one"
        return f"{holder} {verb} {part} of {reader} to {self.value}, where it should be {self.follows}{doubt}"

    def __repr__(self) -> str:
        return f"<BakedSize: {self.value} for {self.follows} at {self.node!r}>"

    @property
    def sentence(self) -> str:
        """The finding as a whole sentence."""
        return f"The {'constant' if self.attribute is None else 'attribute'} {self}."
