"""The part of the Checks tab that looks for a repair of baked sizes, and saves the repaired model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import PurePath

from explorer.api.repair import Repair, may_be_repaired
from explorer.views.markup import Markup, tag
from explorer.views.panels.elements import button, field, form, node_link, row, section, submit
from explorer.views.picture.outline import Outline
from explorer.widgets.workspace import Workspace


class RepairSection:
    """The search takes several runs, so it starts only on request."""

    def __init__(self, workspace: Workspace, outline: Outline) -> None:
        self._workspace, self._outline = workspace, outline
        self._found: tuple[object, Repair] | None = None
        """The last result, with the facts that it was found for."""

    def handlers(self) -> Mapping[str, Callable[..., object]]:
        return {"repair": self._search, "save_repair": lambda fields: self._save(fields["path"].strip())}

    @property
    def _repair(self) -> Repair | None:
        return self._found[1] if self._found and self._found[0] is self._workspace.facts else None

    def _search(self) -> None:
        workspace = self._workspace
        self._found = workspace.facts, workspace.model.repair(dict(workspace.spec.facts))

    def _save(self, path: str) -> None:
        if self._repair is not None:
            self._repair.save(path)
            self._workspace.notice = f"Saved. Open it with explorer.explore({path!r})."

    def html(self) -> Markup:
        if (repair := self._repair) is None:
            title = "Try to free the baked sizes, and check the result on sample inputs"
            return section(
                "Repair",
                [button("Look for a repair", "repair", title=title)] if may_be_repaired(self._workspace.facts) else [],
            )
        name = f"{PurePath(self._workspace.model.network.name).stem}.repaired.onnx"
        saving = form(
            "save_repair", field(None, "path", value=name, aria_label="Save as"), submit("Save repaired model")
        )
        rows = [
            tag("p", tag("b", f"{repair.summary[0].upper()}{repair.summary[1:]}.")),
            *([saving] if repair.model else []),
            *(row(None, sentence) for sentence in (*repair.checks, *repair.advice)),
            *(row(None, [node_link(self._outline, each.node), " ", tag("code", str(each))]) for each in repair.changes),
        ]
        return section("Repair", rows)
