"""For an input of strings, `--inputs NAME=TEXT` takes the text as it is."""

import json

import pytest

from explorer.cli import main


@pytest.mark.parametrize("text", ["2024", "1.50", "true", "north"])
def test_text_is_not_taken_for_a_number_or_a_folder(text, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "north").mkdir()
    (tmp_path / "m.onnxtxt").write_text(
        '<ir_version: 10, opset_import: ["": 21]> g (string x) => (y) { y = Identity(x) }'
    )
    assert main(["run", "m.onnxtxt", "--inputs", f"x={text}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["outputs"]["y"]["values"] == text
