"""Random nests of loops and conds, in which sizes grow, shrink and decide the way."""

import random

import tensorflow as tf

from tests.formats.tensorflow.real.graphs import v1


class Nest:
    """Each step takes and gives a float vector and an integer, and may use those of the steps around it."""

    def __init__(self, seed, differentiable=False):
        self.random = random.Random(seed)
        self.differentiable = differentiable
        self.flag = v1.placeholder(tf.bool, [], name="flag")
        self.x, self.n = v1.placeholder(tf.float32, [None], name="x"), v1.placeholder(tf.int32, [], name="n")
        self.outputs = self.steps(self.x, self.n, 3, [(self.x, self.n)])

    def steps(self, x, n, depth, outer):
        for _ in range(self.random.randint(1, 2) + (depth == 3)):
            step = self.random.choice([self.plain, self.plain, self.loop, self.cond, self.scan][: 5 if depth else 1])
            x, n = step(x, n, depth - 1, [*outer, (x, n)])
        return x, n

    def plain(self, x, n, depth, outer):
        y, m = self.random.choice(outer)
        keeping_the_size = [
            lambda: (tf.tanh(x) + 0.5, n + 1),
            lambda: (x * tf.tanh(tf.reduce_sum(y)), m),
            lambda: (x, n - tf.size(y)),
            lambda: (-x, tf.size(x)),
            lambda: (x + tf.cast(m % 3, tf.float32), n // 2),
            lambda: (x, tf.constant(2)),
        ]
        changing_it = [
            lambda: (tf.concat([x, [1.0]], 0), n),
            lambda: (tf.concat([x[:4], y[:2]], 0), n + m % 2),
            lambda: (x[1:], n),
            lambda: (x[::2], tf.maximum(n, 0)),
            lambda: (y, n),
            lambda: (tf.fill([tf.clip_by_value(n, 0, 5)], 0.25), m),
        ]
        return self.random.choice(keeping_the_size + changing_it * (not self.differentiable))()

    def test(self, x, n, outer):
        _, m = self.random.choice(outer)
        tests = [
            lambda: self.flag,
            lambda: n > self.random.randint(-1, 3),
            lambda: n < m,
            lambda: tf.equal(n % 2, 0),
            lambda: tf.size(x) > 2,
            lambda: tf.equal(tf.size(x), m),
            lambda: tf.reduce_sum(x) > 0.3,
            lambda: tf.constant(self.random.random() < 0.5),
        ]
        return self.random.choice(tests)()

    def cond(self, x, n, depth, outer):
        def side():
            return tuple(map(tf.identity, self.steps(x, n, depth, outer)))

        return tf.cond(self.test(x, n, outer), side, side)

    def loop(self, x, n, depth, outer):
        limit = self.random.choice([lambda: 0, lambda: 2, lambda: tf.minimum(n, 3), lambda: tf.size(x) % 4])()
        stride, stops_early = self.random.choice([1, 1, 2]), self.random.random() < 0.3

        def goes_on(i, x, n):
            return tf.logical_and(i < limit, self.test(x, n, outer)) if stops_early else i < limit

        def trip(i, x, n):
            return i + stride, *self.steps(x, n, depth, [*outer, (x, i)])

        shapes = (tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape([]))
        return tf.while_loop(goes_on, trip, (0, x, n), shapes)[1:]

    def scan(self, x, n, depth, outer):
        def each(total, element):
            return tf.tanh(total + element * tf.reduce_sum(self.steps(x, n, min(depth, 1), outer)[0]))

        return tf.scan(each, tf.concat([[0.5], x[:2]], 0), 0.0), n
