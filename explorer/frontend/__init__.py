"""The JavaScript and CSS of the widgets and of the offline report.

anywidget takes one module as text, and the report allows one inline script, so `script` links the ES modules into one.
"""

from __future__ import annotations

import posixpath
import re
from pathlib import Path

_IMPORT = re.compile(r'^import (\{[\w\s,]+\}) from "(\.[\w./]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|function|class) (\w+))", re.MULTILINE)


def script(entry: str) -> str:
    """The module `entry` with all that it imports, each module in a scope of its own.

    Modules may use `import { a, b } from "./relative.js";` and `export const`, `function` or `class`, with no cycles.
    """
    linked: dict[str, str] = {}

    def with_imports_resolved(path: str) -> str:
        def resolve(statement: re.Match[str]) -> str:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), statement[2]))
            if target not in linked:
                source = with_imports_resolved(target)
                body, names = _EXPORT.sub("", source), ", ".join(_EXPORT.findall(source))
                linked[target] = f'$modules["{target}"] = (() => {{\n{body}return {{ {names} }};\n}})();'
            return f'const {statement[1]} = $modules["{target}"];'

        return _IMPORT.sub(resolve, _read(path))

    main = with_imports_resolved(entry)
    return "\n".join(["const $modules = {};", *linked.values(), main])


def styles(*paths: str) -> str:
    """These style sheets, joined in order."""
    return "\n".join(map(_read, paths))


def _read(path: str) -> str:
    return (Path(__file__).parent / path).read_text(encoding="utf-8")
