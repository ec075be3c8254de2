"""Each checker, given its own answer with one thing changed. A mutant may pass only if it is still right."""

import itertools
import random
import re

import numpy as np
import pytest

import explorer
from explorer.course import check
from explorer.course.answer_kinds import Choice, Number, Shape, Size, Values
from explorer.course.checking import course_exercises
from explorer.course.graphs import Graph
from explorer.course.trials import random_trials
from tests.course.test_answers import BEYOND_ONNX, INTENTIONS, real

MUTANTS_PER_GRAPH = 25
SIMILAR_OPS = [
    ("Add", "Sub", "Mul", "Div", "Max"),
    ("Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
    ("Relu", "Abs", "Identity", "Neg", "Log"),
    ("ReduceSum", "ReduceMean", "ReduceMax"),
    ("MaxPool", "AveragePool"),
    ("Softmax", "LogSoftmax", "Hardmax"),
]


def of_kind(*kinds):
    return [name for name, exercise in course_exercises().items() if isinstance(exercise.kind, kinds)]


def graph_mutants(text):
    """The text with one op, number or operand changed."""
    start = text.index(">") if text.startswith("<") else 0  # after the header
    operands = set(re.findall(r"(\w+) = [A-Z]", text)) | set(re.findall(r'input: "([\w:]+)"', text))
    operands |= {name for call in re.findall(r"\(([\w, ]+)\)", text) for name in call.split(", ") if " " not in name}
    for word in re.compile(r"(?<![\w.])(?:\d+(?:\.\d+)?|[A-Za-z]\w*(?::\d)?)(?![\w.])").finditer(text, start):
        is_read = re.search(r'(= [A-Zt][\w.]+ (<.*> )?\([^)]*|input: ")$', text[: word.start()].rpartition("\n")[2])
        others = [op for group in SIMILAR_OPS if word[0] in group for op in group]
        others += sorted(operands) if is_read else []
        others += [str(int(float(word[0])) + step) for step in (1, -1)] if word[0][0].isdigit() else []
        yield from (text[: word.start()] + other + text[word.end() :] for other in others if other != word[0])


def unseen_sessions(exercise):
    """Inputs at sizes that the checker does not try."""
    model, kind = explorer.load(exercise.answer.encode()), exercise.kind
    return list(
        random_trials(model, dict.fromkeys(model.infer().input_symbols, (6, 7, 11)), kind.ranges, kind.stateful)
    )


def passing_mutants(name):
    exercise = course_exercises()[name]
    mutants = list(graph_mutants(exercise.answer))
    chosen = random.Random(0).sample(mutants, min(len(mutants), MUTANTS_PER_GRAPH))
    passing = [mutant for mutant in chosen if check(name, mutant)]
    assert len(passing) < len(chosen) / 2
    return passing


@pytest.mark.parametrize("name", INTENTIONS)
def test_a_mutated_graph_passes_only_if_onnxruntime_finds_it_right_at_other_sizes(name):
    exercise = course_exercises()[name]
    for mutant, (inputs,) in itertools.product(passing_mutants(name), unseen_sessions(exercise)):
        result = real(mutant, exercise.kind.outputs[0], **inputs)
        np.testing.assert_allclose(result, INTENTIONS[name](**inputs), rtol=1e-3, atol=1e-4, err_msg=mutant)


@pytest.mark.parametrize("name", BEYOND_ONNX)
def test_a_mutated_graph_of_another_runtime_passes_only_if_it_is_right(name):
    kind, xs = course_exercises()[name].kind, [-70.5, 0.25, 900, -0.125, 0]
    intended = np.diff(xs, prepend=0) if kind.stateful else np.abs(xs)
    for mutant in passing_mutants(name):
        session = explorer.load(mutant.encode()).session()
        assert [session.run([x])[kind.output] for x in xs] == list(intended), mutant


@pytest.mark.parametrize("name", of_kind(Graph))
def test_every_size_of_a_graph_is_varied(name):
    exercise = course_exercises()[name]
    model = explorer.load(exercise.answer.encode())
    tried = [model.sizes(inputs) for inputs in itertools.chain(*exercise.kind.sessions)]
    for symbol in model.infer().input_symbols:
        values = {sizes[symbol] for sizes in tried}
        assert len(values) >= 4 and min(values) <= 1


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (
            "solver-mend",
            "y = MatMul (clipped,",
            "axes = Constant <value_ints = [0]> () all = ReduceMax (clipped, axes) mixed = Max (clipped, all) y = MatMul (mixed,",
        ),
        ("solver-mend", "float[batch, 3, 5]", "float[1, 3, 5]"),
        (
            "case-batch-mend",
            "features = Relu (flat)",
            "most = Constant <value_float = 9.0> () low = Min (flat, most) features = Relu (low)",
        ),
        ("decode-mend", "=> (logits, present_keys)", "=> (logits, new)"),
    ],
)
def test_a_graph_that_is_right_only_on_the_listed_trials_is_wrong(name, old, new):
    answer = course_exercises()[name].answer
    assert old in answer and check(name, answer.replace(old, new)).correct is False


@pytest.mark.parametrize("name", of_kind(Size))
def test_a_mutated_expression_is_wrong(name):
    exercise = course_exercises()[name]
    answer = f"({exercise.answer})"
    mutants = [f"{answer} + 1", f"-{answer}", f"min({answer}, 100)", f"{answer} % 64"]
    for symbol in exercise.kind.symbols:
        mutants += [f"{answer} + ({symbol} == {size})" for size in (1, 2, 3)]
        mutants += [f"{answer} + ({symbol} > 10)", f"{answer} + {symbol} % 2"]
    assert [mutant for mutant in mutants if check(name, mutant)] == []


@pytest.mark.parametrize("name", of_kind(Number, Shape, Values))
def test_a_mutated_number_or_list_is_wrong(name):
    answer = np.asarray(course_exercises()[name].answer, float)
    mutants = [answer + step for step in np.eye(answer.size).reshape(-1, *answer.shape)]
    mutants += [answer - 1, np.append(answer, 1), answer.ravel()[:-1], -answer, np.flip(answer), answer * 1.1]
    assert [mutant for mutant in mutants if not np.array_equal(mutant, answer) and check(name, mutant)] == []


@pytest.mark.parametrize("name", of_kind(Choice))
def test_a_mutated_choice_is_wrong(name):
    exercise = course_exercises()[name]
    mutants = [f"not {exercise.answer}", exercise.answer[:-1], list(exercise.kind.options), *dict(exercise.mistakes)]
    assert [mutant for mutant in mutants if check(name, mutant)] == []
