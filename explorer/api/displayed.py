"""Gives a public object its text and HTML forms."""

from __future__ import annotations


class Displayed:
    # `displays` knows every public class, so it can only be imported once they exist.

    def __repr__(self) -> str:
        from explorer.api import displays

        return displays.text(self)

    def _repr_html_(self) -> str:
        from explorer.api import displays

        return displays.html(self)

    def _repr_pretty_(self, printer: object, cycle: bool) -> None:
        printer.text(repr(self))  # type: ignore[attr-defined]
