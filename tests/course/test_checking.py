import re

import numpy as np
import pytest

import explorer
from explorer.course import check, reveal
from explorer.course.checking import course_exercises
from tests.course.lessons import LESSONS, code_cells, graphs

NONSENSE = [
    "",
    "<img src=x>",
    "1 / 0",
    "9 ** 9 ** 9",
    "max()",
    "-" * 299 + "1",
    "x" * 5000,
    "{",
    [[1], [2, 3]],
    {"a": 1},
    object(),
    float("nan"),
    float("inf"),
    10**400,
    1j,
    len,
    np.zeros((2, 0, 3)),
]


@pytest.mark.parametrize("name", course_exercises())
def test_the_right_answer_is_accepted_and_each_mistake_gets_its_own_explanation(name):
    exercise = course_exercises()[name]
    assert check(name, exercise.answer).correct is True
    assert exercise.mistakes
    for mistake, why in exercise.mistakes:
        feedback = check(name, mistake)
        assert feedback.correct is False and why in repr(feedback) and exercise.why not in repr(feedback)
    assert exercise.why in repr(reveal(name))


@pytest.mark.parametrize("name", course_exercises())
def test_no_answer_raises(name):
    for feedback in (check(name), check(name, ...), check(name, None)):
        assert feedback.correct is None and "Not answered yet" in feedback._repr_html_()
    for answer in NONSENSE:
        feedback = check(name, answer)
        assert feedback.correct is False and "<img" not in feedback._repr_html_()


def test_each_graph_to_be_mended_starts_with_a_known_mistake():
    cells = (re.fullmatch(r'check\("(.+)", (\w+)\)', cell) for lesson in LESSONS for cell in code_cells(lesson))
    for name, graph in (cell.groups() for cell in cells if cell):
        feedback = check(name, explorer.load(graphs()[graph].encode()))
        assert course_exercises()[name].mistakes[0][1] in repr(feedback), name


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("tour-shape", (5, 3)),
        ("tour-shape", "float32[5, 3]"),
        ("tour-value", np.array([[2, 2, -5]], np.float32)),
        ("tour-fact", " Three Columns"),
        ("where-both", True),
        ("loop-zero", "5"),
        ("shape-empty", (0,)),
        ("shape-minus-one", "seq * 12 // 4"),
        ("shape-minus-one", "seq / 4 * 12"),
        ("shape-minus-one", "batch * seq * 12 / (batch * 4.0)"),
        ("loop-growth", "max(seq, steps + seq + steps)"),
        ("loop-growth", "seq + 2 * steps if steps > 0 else seq"),
        ("loop-growth", "seq + steps + abs(-steps)"),
        ("case-drift-step", 0.0375),
    ],
)
def test_an_answer_may_be_written_in_other_ways(name, answer):
    assert check(name, answer)


@pytest.mark.parametrize(
    ("name", "graph", "old", "new"),
    [
        ("tour-mend", "tracker", "axis = 1", "axis = -1"),
        (
            "broadcast-loss",
            "loss",
            "[miss] miss = Sub (guess,",
            "flat = Squeeze (guess, second_axis) miss = Sub (flat,",
        ),
        ("case-batch-mend", "digits", "{1, -1}", "{0, -1}"),
        ("torch-pool", "pooled", "Div (total, four)", "ReduceMean <keepdims = 0> (x, first_axis)"),
        ("quant-cure", "rounded", "MatMul (b, w3)", "MatMul (raw_b, w3)"),
        ("case-batch-mend", "digits", "Reshape (pooled, target)", "Flatten (pooled)"),
        (
            "case-nan-mend",
            "sharpen",
            "[log] logs = Log (sharper)",
            "tiny = Constant <value_float = 1e-12> () more_than = Add (sharper, tiny) logs = Log (more_than)",
        ),
    ],
)
def test_a_graph_may_be_mended_in_other_ways(name, graph, old, new):
    feedback = check(name, explorer.load(graphs()[graph].replace(old, new).encode()))
    assert feedback, feedback


@pytest.mark.parametrize(
    ("name", "answer", "words"),
    [
        ("tour-shape", [5, 9], "axis 1 does not have size 9"),
        ("tour-shape", [5, 3, 1], "rank 3, and the real one has fewer axes"),
        ("tour-value", [2, 7, -5], "element at [1] is wrong"),
        ("loop-zero", 99, "less than 99"),
        (
            "formats-if",
            graphs()["absolute"].replace('"Identity"', '"Merge" input: "switch"'),
            "lacks the attribute 'N'",
        ),
        ("case-drift-step", 0.037, "would still be clipped"),
        ("shape-minus-one", "seq / 4", "gives 5/4"),
        ("shape-minus-one", "seq / (batch - batch)", "divides by zero"),
        ("solver-mend", graphs()["mixer"].replace("Relu", "ReLU"), "no op called `ReLU`"),
        ("solver-mend", graphs()["mixer"].replace("Relu", "Rleu"), "Did you mean Relu?"),
        (
            "solver-mend",
            course_exercises()["solver-mend"].answer.replace("=> (y)", "=> (clipped)"),
            "no output called `y`",
        ),
        (
            "where-padding",
            graphs()["unpad"].replace("int32", "int64").replace("lengths)\n  [", "positions)\n  ["),
            "Leave its inputs",
        ),
        ("solver-mend", graphs()["mixer"], "Not yet. The solver finds a conflict"),
        ("formats-if", graphs()["absolute"], "a Switch that is not taken.\n"),
        ("case-drift-step", 0.03, "more than 0.03. 255 such steps"),
        ("loop-while", graphs()["saver"].replace("[loop]", "start = Less (opening, goal) [loop]"), "defined twice"),
        (
            "where-padding",
            graphs()["unpad"].replace("[test] ", "").replace("lengths)\n", "c)\n c = Identity (lengths)\n"),
            "does not promote",
        ),
        ("loop-growth", "seq * steps", "With `seq = 3` and `steps = 4` your expression gives 12, but a run gives 11"),
        ("loop-growth", "n + 2", "an expression over `seq` and `steps`"),
        ("solver-conflict", "MatMul", 'one of `"clip"`, `"project"`, `"swap"`'),
        ("tour-mend", graphs()["tracker"].replace("chances", "y"), "called `chances`"),
        (
            "loop-while",
            graphs()["saver"].replace("(months, start", '("", start').replace("Less (next", "Less (deposit"),
            "steps",
        ),
    ],
)
def test_an_unforeseen_mistake_is_located(name, answer, words):
    feedback = check(name, answer)
    assert feedback.correct is False and words in repr(feedback)


@pytest.mark.parametrize("name", course_exercises())
def test_a_second_answer_is_explained_and_never_marked_right(name):
    feedback = check(name, course_exercises()[name].answer, 3)
    assert feedback.correct is False and "takes one answer, and was given 2" in repr(feedback)


def test_a_shape_without_brackets_is_told_to_add_them():
    assert "square brackets" in repr(check("tour-shape", 5, 3))


def test_check_can_be_changed_to_reveal_in_a_cell():
    assert repr(reveal("tour-shape", ...)) == repr(reveal("tour-shape"))


def test_a_misspelt_exercise_is_named():
    with pytest.raises(explorer.ExplorerError, match="Did you mean 'tour-shape'"):
        check("tour-shap", [5, 3])
