"""Notes and errors read as text, and have fields that a program can rely on."""

import json
import pickle

import numpy as np
import pytest

import explorer
from explorer.cli import main
from tests.support.models import from_text

MISMATCH = """g (float[2, 3] x, float[4, 5] w) => (y) { [mix] y = MatMul(x, w) }"""
SCORER_INPUTS = {"x": [[1, 2]]}


def test_a_note_is_a_string_with_a_kind_and_names():
    model = explorer.examples.load("doubling_onnx")
    (note,) = model.cost({"x": 1.0}).notes
    assert (note.kind, note.names) == ("input_missing", ("limit",))
    assert json.loads(json.dumps(note)) == "Nothing was measured, as there is no array for 'limit'."
    copy = pickle.loads(pickle.dumps(note))
    assert (copy, copy.kind, copy.names) == (note, note.kind, note.names)


def test_a_failure_keeps_its_message_apart_from_its_operands_and_reasons():
    with pytest.raises(explorer.ExplorerError) as caught:
        from_text(MISMATCH).run({"x": np.ones((2, 3), "f"), "w": np.ones((4, 5), "f")})
    error = caught.value
    assert error.message.startswith("MatMul 'mix' failed") and "\n" not in error.message
    assert error.details == ["Its inputs: 'x' is float32[2, 3], 'w' is float32[4, 5]."]
    assert error.reasons and all(part in str(error) for part in (error.message, *error.details, *error.reasons))
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_a_step_of_the_solver_holds_the_conflict_that_it_reports():
    facts = from_text(MISMATCH).infer()
    assert [step.conflict for step in facts.steps if step.kind == "conflict"] == facts.conflicts != []


@pytest.mark.parametrize("command", ["compare", "cost", "forecast"])
def test_python_gives_what_the_command_line_prints(command, tmp_path, capsys):
    path = tmp_path / "scorer.onnx"
    explorer.examples.load("scorer").save(path)
    model, inputs = explorer.load(path), ["--inputs", "x=[[1, 2]]"]
    result, arguments = {
        "compare": (explorer.compare(model, model, SCORER_INPUTS), [str(path), *inputs]),
        "cost": (model.cost(), []),
        "forecast": (model.forecast(SCORER_INPUTS), inputs),
    }[command]
    main([command, str(path), *arguments, "--json"])
    assert json.loads(capsys.readouterr().out).items() >= result.to_dict().items()
    main([command, str(path), *arguments, "--all"])
    assert capsys.readouterr().out == f"{result.full_report()}\n"


def test_a_compared_value_displays_as_a_sentence():
    model = from_text("g (float[2] x) => (float[2] y) { [flip] y = Neg(x) }")
    first = explorer.compare(model, {"y": np.float32([-3, -5])}, {"x": [3, 4]}).first
    assert repr(first).startswith(
        "'y' from the node 'flip' differs in 1 of 2 elements: absolute error 1, relative error 0.2"
    )
    assert "differs in 1 of 2 elements" in first._repr_html_()
    same = explorer.compare(model, {"y": np.float32([-3, -4])}, {"x": [3, 4]}).values["y"]
    assert repr(same).startswith("'y' from the node 'flip' agrees: absolute error 0")


def test_a_failed_node_displays_as_a_sentence():
    sound = from_text("g (float[2] x, int64 i) => (y) { [pick] y = Identity(x) }")
    failing = from_text("g (float[2] x, int64 i) => (y) { [pick] y = Gather(x, i) }")
    first = explorer.compare(failing, sound, {"x": [3, 4], "i": 9}).first
    assert repr(first) == "The two sides diverge at the node 'pick': the model fails here."


def test_the_worst_sample_displays_without_its_arrays():
    model = from_text("g (float[2] x) => (float[2] y) { y = Identity(x) }")
    other = from_text("g (float[2] x) => (float[2] y) { y = Abs(x) }")
    worst = explorer.compare(model, other, dataset=[{"x": [1, 2]}, {"x": [-1, 2]}]).worst_sample
    assert repr(worst) == "<sample 1, with the inputs 'x'>"
