"""A lecturer's own file of exercises."""

import re
from pathlib import Path

import pytest

import explorer
from explorer.course import check, checking, load_exercises, reveal

COURSE = Path(checking.__file__).parent / "exercises"
MANUAL = Path(__file__).parents[2] / "docs" / "course.md"
(EXAMPLE,) = re.findall(r"```toml\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
GRAPH = '<ir_version: 10, opset_import: ["": 21]> centre (float[batch, n] x) => (y) <int64[1] axes = {%d}> { mean = ReduceMean (x, axes) y = Sub (x, mean) }'
NUMBER = '[q]\nkind = "number"\nanswer = 2\nwhy = "Because."\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "_loaded", {})

    def load(text, encoding="utf-8"):
        (tmp_path / "quiz.toml").write_bytes(text.encode(encoding))
        return load_exercises(tmp_path / "quiz.toml")

    return load


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_manuals_example_is_checked_with_the_usual_calls(load, encoding, newline):
    assert load(EXAMPLE.replace("\n", newline), encoding) == ["week1-shape", "week1-centre"]
    assert check("week1-shape", (4, 3)) and "right operand" in repr(check("week1-shape", [4, 2]))
    assert check("week1-centre", explorer.load((GRAPH % -1).encode()))
    assert "mixes the samples" in repr(check("week1-centre", GRAPH % 0))
    assert "ReduceMean" in repr(reveal("week1-centre")) and check("tour-shape", [5, 3])


@pytest.mark.parametrize("file", sorted(COURSE.iterdir()), ids=lambda file: file.stem)
def test_the_courses_own_files_pass_the_same_tests(load, file):
    assert file.read_text("utf-8").startswith("version = 1\n") and load_exercises(str(file))


def test_loading_again_replaces_the_exercises_unless_the_file_is_faulty(load):
    load(NUMBER)
    load(NUMBER.replace("2", "3") + NUMBER.replace("[q]", "[tour-shape]"))
    with pytest.raises(explorer.ExplorerError):
        load("[q")
    assert check("q", 3) and check("tour-shape", 2)
    load(NUMBER.replace("[q]", "[r]"))
    assert check("tour-shape", [5, 3])
    with pytest.raises(explorer.ExplorerError, match="load_exercises"):
        check("q", 3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no exercises"),
        ("[q\n", "not valid TOML.*line 1"),
        ("version = 2\n" + NUMBER, "has version 2.*Upgrade"),
        ('title = "Week 1"\n' + NUMBER, "'title'.*not a table"),
        (NUMBER.replace("number", "numeral"), "no kind 'numeral'. The kinds are"),
        (NUMBER.replace("answer", "anwser"), "Did you mean 'answer'"),
        (NUMBER.replace('why = "Because."', ""), "lacks 'why'"),
        (NUMBER.replace("2", '"two"'), "The answer cannot be read. Give a number"),
        (NUMBER + 'settings = { tolerance = "1%" }', "`tolerance` must be a number"),
        (NUMBER + 'mistakes = [{ answer = 2.0, why = "" }]', "Mistake 1 would be marked right"),
        (NUMBER + 'mistakes = [{ why = "" }]', "either an `answer` or a `change`"),
        (NUMBER.replace("number", "choice"), "must be text"),
        (NUMBER.replace("number", "size") + "settings.symbols.n = [1]", "at least 3 values"),
        (NUMBER.replace("number", "size"), "lacks 'symbols'"),
        (EXAMPLE.replace("Sub (", "Sbu ("), "'week1-centre'.*The answer itself fails.*Did you mean Sub"),
        (EXAMPLE.replace('["{1}"', '["{7}"'), "not in the text of the answer"),
        (EXAMPLE + "settings.ranges.z = [0, 1]", "no input 'z'"),
        (EXAMPLE + "settings.ranges.x = [1, 0]", "`ranges` must be"),
        (EXAMPLE + "settings.symbols.batch = [1]", "at least 3"),
        (EXAMPLE + "settings.trials = [{ x = 1 }]", "The answer itself fails with `x = 1`"),
    ],
)
def test_a_fault_in_the_file_is_named(load, text, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        load(text)


def test_a_path_that_is_no_file_is_named(tmp_path):
    for path, words in ((tmp_path / "absent.toml", "no file"), (tmp_path, "is a folder"), (3, "takes the path")):
        with pytest.raises(explorer.ExplorerError, match=words):
            load_exercises(path)


def test_nothing_in_the_file_is_run_as_python(load, tmp_path):
    code = f"open('{(tmp_path / 'ran').as_posix()}', 'w')"
    with pytest.raises(explorer.ExplorerError, match="cannot be read"):
        load(NUMBER.replace("number", "size").replace("2", f'"{code}"') + "settings.symbols.n = [1, 2, 3]")
    assert not (tmp_path / "ran").exists()
