"""Small models with loops, whose every value can be worked out by hand."""

import numpy as np

from tests.support.models import from_text

DOUBLING = """
g (float[k] x, int64 n) => (y, all) {
    [start] x1 = Identity(x)
    [loop] last, all = Loop<body = b (i, go, h) => (again, h2, seen) {
        [double] d = Add(h, h)
        [copy] h2 = Identity(d)
        [negate] seen = Neg(d)
        [keep] again = Identity(go)
    }>(n, , x1)
    [finish] y = Relu(last)
}"""

NESTED = """
g (float x, int64 n) => (y) {
    [outer] y = Loop<body = ob (i, go, a) => (go2, a2) {
        [next] m = Add(i, one)
        [inner] a2 = Loop<body = ib (j, on, b) => (on2, b2) {
            [parity] r = Mod(j, two)
            [test] even = Less(r, one)
            [pick] b2 = If<then_branch = t () => (p) { [call] p = local.Twice(b) },
                           else_branch = e () => (q) { [bump] q = Add(b, unit) }>(even)
            [stay] on2 = Identity(on)
        }>(m, , a)
        [keep] go2 = Identity(go)
    }>(n, , x)
}
<domain: "local", opset_import: ["": 21]>
Twice (v) => (w) { [add] w = Add(v, v) }
""".replace("=> (y) {", "=> (y) <int64 one = {1}, int64 two = {2}, float unit = {1}> {")


def doubling(n=5, **options):
    """In iteration i, `d` is [1, 3] * 2 ** (i + 1)."""
    return from_text(DOUBLING).debug({"x": np.array([1, 3], np.float32), "n": np.array(n)}, **options)


def nested(n=3, **options):
    """Outer iteration i makes i + 1 inner ones, which double when even and add 1 when odd: 2; 4, 5; 10, 11, 22."""
    return from_text(NESTED, local=1).debug({"x": np.array(1, np.float32), "n": np.array(n)}, **options)


def where(debugger):
    node, iterations, _ = debugger.position
    return node and node.name, *iterations
