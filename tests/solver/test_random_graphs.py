"""Every fact holds for every value computed, on random graphs run with sizes 0 and 1, zero trips and early exits."""

import itertools

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from explorer.solver.engine.solution import Solution
from tests.support.models import from_text
from tests.support.oracle import assert_facts_hold

SIZES = list(itertools.product([0, 1, 2, 5], [0, 1, 3, 4], [-1, 0, 1, 3]))


class Writer:
    """Writes random nodes over matrices (`x…`), integer scalars (`n…`) and conditions (`c…`)."""

    def __init__(self, random, names=None, matrices=("x", "y"), numbers=("n",), depth=0):
        self.random, self.depth, self.lines = random, depth, []
        self.names = names or itertools.count()
        self.matrices, self.numbers = list(matrices), list(numbers)

    def emit(self, call):
        name = f"v{next(self.names)}"
        self.lines.append(f"{name} = {call}")
        return name

    def ints(self, *values):
        return self.emit(f"Constant<value = int64[{len(values)}] {{{', '.join(map(str, values))}}}>()")

    def scalar(self, value):
        return self.emit(f"Constant<value = int64 {{{value}}}>()")

    def matrix(self):
        return self.random.choice(self.matrices[-4:])

    def number(self):
        pick = self.random.random()
        if pick < 0.25:
            return self.scalar(self.random.randint(-2, 4))
        if pick < 0.65:
            return self.emit(
                f"Gather({self.emit(f'Shape({self.matrix()})')}, {self.scalar(self.random.randint(-2, 1))})"
            )
        return self.random.choice(self.numbers)

    def vector(self, count):
        parts = [self.emit(f"Unsqueeze({self.number()}, {self.ints(0)})") for _ in range(count)]
        return self.emit(f"Concat<axis = 0>({', '.join(parts)})")

    def condition(self):
        pick = self.random.random()
        if pick < 0.15:
            return self.emit(f"{self.random.choice(['And', 'Or', 'Xor'])}({self.condition()}, {self.condition()})")
        if pick < 0.25:
            return self.emit(f"Not({self.condition()})")
        test = self.random.choice(["Less", "Greater", "Equal", "LessOrEqual"])
        return self.emit(f"{test}({self.number()}, {self.number()})")

    def new_number(self):
        choice, a, b = self.random.choice, self.number, self.number
        half = lambda: self.emit(f"Constant<value = float {{{choice([0.5, 3.0, 1.5])}}}>()")  # noqa: E731
        as_float = lambda: self.emit(f"Cast<to = 1>({a()})")  # noqa: E731
        scaled = lambda: self.emit(f"{choice(['Mul', 'Div'])}({as_float()}, {half()})")  # noqa: E731
        return choice(
            [
                lambda: f"{choice(['Add', 'Add', 'Sub', 'Mul', 'Min', 'Max'])}({a()}, {b()})",
                lambda: (
                    f"{choice(['Div', 'Mod', 'Mod<fmod = 1>'])}({a()}, {choice([b(), self.scalar(2), self.scalar(-3)])})"
                ),
                lambda: f"{choice(['Neg', 'Abs'])}({a()})",
                lambda: f"Where({self.condition()}, {a()}, {b()})",
                lambda: f"Cast<to = 7>({self.condition()})",
                lambda: f"Size({self.matrix()})",
                lambda: f"Size({self.emit(f'NonZero({self.matrix()})')})",
                lambda: f"Size({self.emit(f'Range({a()}, {b()}, {self.scalar(choice([1, 2, -1]))})')})",
                lambda: "Cast<to = 7>({})".format(self.emit(f"{choice(['Floor', 'Ceil', 'Identity'])}({scaled()})")),
            ]
        )()

    def new_matrix(self):
        choice, x, axis = self.random.choice, self.matrix(), self.random.randint(0, 1)
        bound = lambda: choice([self.vector(1), self.ints(choice([0, 1, -1, -2, 2**63 - 1, -(2**63)]))])  # noqa: E731
        target = lambda: choice([self.vector(2), self.emit(f"Concat<axis = 0>({self.vector(1)}, {self.ints(-1)})")])  # noqa: E731
        simple = [
            lambda: f"Transpose({x})",
            lambda: f"Add({x}, {self.matrix()})",
            lambda: f"MatMul({x}, {self.matrix()})",
            lambda: f"Concat<axis = {axis}>({x}, {self.matrix()})",
            lambda: f"Slice({x}, {bound()}, {bound()}, {self.ints(axis)}, {self.ints(choice([1, 1, 2, -1, -2]))})",
            lambda: f"Reshape<allowzero = {choice([0, 0, 1])}>({x}, {target()})",
            lambda: f"Expand({x}, {self.vector(choice([1, 2]))})",
            lambda: f"Tile({x}, {self.vector(2)})",
            lambda: f"Pad({x}, {self.vector(2)}, , {self.ints(axis)})",
            lambda: f"ConstantOfShape({self.vector(2)})",
            lambda: f"ReduceSum({x}, {self.ints(axis)})",
            lambda: f"Flatten<axis = {choice([0, 1, 2])}>({x})",
        ]
        return choice(simple)()

    def grow(self, count):
        for _ in range(count):
            pick = self.random.random()
            if pick < 0.3:
                self.numbers.append(self.emit(self.new_number()))
            elif pick < 0.75 or self.depth > 1:
                self.matrices.append(self.emit(self.new_matrix()))
            else:
                (self.branch if pick < 0.85 else self.loop)()

    def body(self, matrices=(), numbers=()):
        inner = Writer(
            self.random, self.names, [*self.matrices, *matrices], [*self.numbers, *numbers * 3], self.depth + 1
        )
        inner.grow(self.random.randint(0, 2))
        return inner

    def graph(self, inputs, results):
        outputs = [self.emit(f"Identity({name})") for name in results]
        return "g{} ({}) => ({}) {{\n{}\n}}".format(next(self.names), inputs, ", ".join(outputs), "\n".join(self.lines))

    def branch(self):
        then, otherwise = (body.graph("", [body.matrices[-1], body.numbers[-1]]) for body in (self.body(), self.body()))
        self.with_bodies(f"If<then_branch = {then}, else_branch = {otherwise}>({self.condition()})")

    def loop(self):
        i, go, x, n = (f"p{next(self.names)}" for _ in range(4))
        body = self.body([x, x], [i, n])
        again = self.random.choice([go, body.condition()])
        step = body.emit(f"Add({n}, {body.number()})")
        grown = body.emit(f"Concat<axis = 1>({x}, {body.matrix()})") if self.random.random() < 0.3 else x
        results = [
            again,
            self.random.choice([body.matrices[-1], grown]),
            self.random.choice([step, n, body.numbers[-1]]),
        ]
        stacked = [body.matrix()] * self.random.randint(0, 1)
        graph = body.graph(f"{i}, {go}, {x}, {n}", results + stacked)
        trips = self.emit(f"Min({self.number()}, {self.scalar(3)})") if self.random.random() < 0.7 else self.scalar(3)
        enters = self.random.choice(["", self.condition()])
        self.with_bodies(f"Loop<body = {graph}>({trips}, {enters}, {self.matrix()}, {self.number()})", len(stacked))

    def with_bodies(self, call, extra=0):
        outputs = [f"v{next(self.names)}" for _ in range(2 + extra)]
        self.lines.append(f"{', '.join(outputs)} = {call}")
        self.matrices.append(outputs[0])
        self.numbers.append(outputs[1])


def random_model(random):
    writer = Writer(random)
    writer.grow(random.randint(1, 5))
    return writer.graph("float[a, b] x, float[b, a] y, int64 n", [writer.matrices[-1], writer.numbers[-1]])


@settings(max_examples=4 * settings().max_examples, phases=[Phase.generate])
@given(st.randoms(use_true_random=True))
def test_facts_hold_in_every_run_that_succeeds(random):
    text = random_model(random)
    model = from_text(text)
    solution = Solution(model.network)
    assert not solution.shared.faults, (text, solution.shared.faults)
    # A conflict inside a body says only that the body cannot run; one outside says that nothing can.
    fatal = [violation.reason.text for violation in solution.scope.violations if violation.scope is solution.scope]
    for a, b, n in random.sample(SIZES, 16):
        x = (np.arange(a * b, dtype=np.float32) % 3).reshape(a, b)
        inputs = {"x": x, "y": x.T, "n": np.array(n)}
        debugger = model.debug(inputs)
        debugger.resume()
        if debugger.finished:
            try:
                assert not fatal, fatal
                assert_facts_hold(model, inputs, solution, conflicts_allowed=True)
            except AssertionError as error:
                raise AssertionError(f"a={a}, b={b}, n={n}: {error}\n{text}") from None
