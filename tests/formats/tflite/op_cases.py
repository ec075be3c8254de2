"""Single operators with random options. A case is a function of a `Draw`, which holds the generator and the form."""

import functools

import ml_dtypes
import numpy as np

from tests.formats.tflite.writing import Operator, Table, Tensor, fed, stored

CASES = {}
"""By name: a function from a seed to an Operator."""
ALL, BYTES, SIGNED = "float32 int8 uint8 int16", "float32 int8 uint8", "float32 int8 int16"


class Draw:
    """Random tensors and options. `form` is the dtype of the activations, or "hybrid" for int8 weights alone."""

    def __init__(self, op_type, form, seed):
        self.op_type, self.rng, self.is_hybrid = op_type, np.random.default_rng(seed), form == "hybrid"
        self.dtype = np.dtype("float32" if self.is_hybrid else form)
        self.has_codes = form in ("int8", "uint8", "int16")

    def size(self, low=1, high=5):
        return int(self.rng.integers(low, high + 1))

    def pick(self, *options):
        return options[self.size(0, len(options) - 1)]

    def flag(self):
        return self.pick(False, True)

    def activation(self):
        return self.pick(0, 0, 1, 2, 3)

    def shape(self, low=1, high=4):
        return tuple(self.size(2, 6) for _ in range(self.size(low, high)))

    def quantisation(self, span):
        if not self.has_codes:
            return {}
        limits = np.iinfo(self.dtype)
        zero = 0 if self.dtype == np.int16 else self.size(limits.min + 60, limits.max - 60)
        return {"scale": 2 * span * self.rng.uniform(0.5, 1.5) / (limits.max - limits.min), "zero": zero}

    def x(self, shape=None, span=4, like=None, positive=False):
        shape = self.shape() if shape is None else shape
        details = self.quantisation(span) if like is None else {"scale": like.scale, "zero": like.zero}
        if self.has_codes:
            limits = np.iinfo(self.dtype)
            data = self.rng.integers(details["zero"] + 1 if positive else limits.min, limits.max + 1, shape)
        else:
            data = self.rng.uniform(1 if positive else -span, span, shape)
        return fed(np.asarray(data).astype(self.dtype), **details)

    def y(self, span=4, like=None):
        return Tensor(
            self.dtype, **self.quantisation(span) if like is None else {"scale": like.scale, "zero": like.zero}
        )

    def fixed(self, scale, zero):
        """A result whose quantisation the op prescribes. `zero` is for int8."""
        if self.dtype == np.int16:
            return Tensor(self.dtype, scale=2**-15)
        return Tensor(self.dtype, scale=scale if self.has_codes else None, zero=zero + 128 * (self.dtype == np.uint8))

    def weights(self, shape, axis=None, narrow=False):
        if not (self.has_codes or self.is_hybrid):
            return stored(self.rng.uniform(-1, 1, shape), np.float32)
        if self.dtype == np.uint8:
            return stored(
                self.rng.integers(0, 256, shape),
                np.uint8,
                scale=self.rng.uniform(0.004, 0.01),
                zero=self.size(100, 150),
            )
        scale = self.rng.uniform(0.004, 0.01, shape[axis] if axis is not None and self.size(0, 3) else 1)
        top, dtype = (7, ml_dtypes.int4) if narrow else (127, np.int8)
        return stored(self.rng.integers(-top, top + 1, shape), dtype, scale=scale * 127 / top, axis=axis or 0)

    def bias(self, count, x=None, w=None):
        real = self.rng.uniform(-1, 1, count)
        if not self.has_codes:
            return stored(real, np.float32)
        scale = np.float32(x.scale) * np.float32(w.scale)
        return stored(real / scale, np.int64 if self.dtype == np.int16 else np.int32, scale=scale)

    def window(self, axes="HW", dilated=True):
        options = {"Padding": self.size(0, 1), **{f"Stride{axis}": self.size(1, 3) for axis in axes}}
        return options | {f"Dilation{axis}Factor": self.size(1, 2) for axis in axes if dilated}

    def op(self, inputs, outputs, kind=None, **fields):
        return Operator(
            self.op_type,
            inputs,
            outputs if isinstance(outputs, list) else [outputs],
            kind and Table(f"{kind}Options", **fields),
        )


def case(op_types, forms="float32"):
    def register(function):
        for op_type in op_types.split():
            for form in forms.split():
                CASES[f"{op_type}-{form}"] = functools.partial(
                    lambda *arguments: function(Draw(*arguments)), op_type, form
                )
        return function

    return register


def ints(*values):
    return stored(values[0] if len(values) == 1 else values, np.int32)


def broadcast_pair(d, **details):
    shape = d.shape()
    return [d.x(shape), d.x(tuple(d.pick(size, size, 1) for size in shape[d.size(0, 1) :]), **details)]


@case("ADD SUB MUL", f"{ALL} int32")
@case("DIV", "float32 int32")
def arithmetic(d):
    inputs = broadcast_pair(d, positive=d.op_type == "DIV")
    return d.op(inputs, d.y(8), d.op_type.title(), FusedActivationFunction=d.activation())


@case("DIV", "int8 uint8 int16")
def quotient(d):
    """For a small dividend, LiteRT shifts by more than 31 bits, which C++ leaves undefined."""
    a, b = d.x((200,), 1), d.x((200,), 1, positive=True)
    a.data[abs(a.data.astype(int) - a.zero) < np.iinfo(d.dtype).max // 8] = np.iinfo(d.dtype).max
    return d.op([a, b], d.y(4), "Div", FusedActivationFunction=d.activation())


@case("SQUARED_DIFFERENCE", "float32 int8")
@case("ATAN2")
def binary(d):
    return d.op([d.x((3, 40)), d.x((3, 40))], d.y(30))


@case("FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM", "float32 int32")
def whole_binary(d):
    return d.op(broadcast_pair(d, positive=True), d.y())


@case("POW")
def power(d):
    return d.op([d.x((3, 4), positive=True), d.x((4,))], d.y())


@case("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", "int32 int8 uint8")
def comparison(d):
    return d.op(broadcast_pair(d), Tensor(bool))


@case("RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH", BYTES)
@case("RELU RELU6", "int16")
@case("ABS EXP", SIGNED)
@case("ELU", "float32 int8")
@case("CEIL COS FLOOR NEG ROUND SIGN SIN SQUARE ZEROS_LIKE")
def unary(d):
    return d.op([d.x((300,))], d.y())


@case("LOG RSQRT SQRT", SIGNED)
def of_positive(d):
    return d.op([d.x((300,), positive=True)], d.y(3))


@case("LOGISTIC TANH", ALL)
def squashing(d):
    x = d.x((400,), d.pick(2, 8, 20))
    if d.dtype == np.int16 and not d.size(0, 3):
        x.scale = 2.0 ** d.pick(-12, -11)
    return d.op([x], d.fixed(1 / 256, -128) if d.op_type == "LOGISTIC" else d.fixed(1 / 128, 0))


@case("GELU", ALL)
def gelu(d):
    return d.op([d.x((300,))], d.y(), "Gelu", Approximate=d.flag())


@case("LEAKY_RELU", ALL)
def leaky(d):
    return d.op([d.x((300,))], d.y(), "LeakyRelu", Alpha=d.rng.uniform(-0.5, 1.5))


@case("PRELU", ALL)
def prelu(d):
    return d.op([d.x((2, 4, 5, 3)), d.weights((1, 1, 3))], d.y())


@case("SOFTMAX", ALL)
def softmax(d):
    return d.op(
        [d.x((*d.shape(0, 2), d.size(2, 40)), d.pick(1, 5, 30))],
        d.fixed(1 / 256, -128),
        "Softmax",
        Beta=d.pick(1.0, 0.6),
    )


@case("LOG_SOFTMAX", BYTES)
def log_softmax(d):
    return d.op([d.x((*d.shape(0, 2), d.size(2, 40)), d.pick(1, 5, 30))], d.fixed(1 / 16, 127))


@case("L2_NORMALIZATION", BYTES)
def l2_norm(d):
    return d.op([d.x()], d.fixed(1 / 128, 0), "L2Norm")


@case("LOCAL_RESPONSE_NORMALIZATION")
def response_norm(d):
    return d.op(
        [d.x((1, 2, 3, 9))], d.y(), "LocalResponseNormalization", Radius=d.size(0, 3), Bias=1.5, Alpha=0.3, Beta=0.7
    )


@case("QUANTIZE", "int8 uint8 int16")
def quantize(d):
    y = d.y()
    if d.flag():
        return d.op([fed(np.float32(d.rng.integers(-300, 300, 200) / 2 * np.float32(y.scale)))], y)
    return d.op([Draw("", d.pick("int8", "uint8" if d.dtype != np.int16 else "int16"), d.size(0, 999)).x((200,))], y)


@case("DEQUANTIZE", "int8 uint8 int16 float16")
def dequantize(d):
    return d.op([d.weights((3, 4, 5), d.size(0, 2)) if d.dtype == np.int8 and d.flag() else d.x()], Tensor(np.float32))


@case("CAST", "float32 int32 bool")
def cast(d):
    return d.op([d.x()], Tensor(d.pick(np.float32, np.int32, np.int64, bool)))


@case("FAKE_QUANT")
def fake_quant(d):
    return d.op([d.x()], d.y(), "FakeQuant", Min=-d.rng.uniform(0, 3), Max=d.rng.uniform(1, 3), NumBits=d.size(4, 8))


@case("CONV_2D", f"{ALL} hybrid")
def convolution(d):
    depth, groups, filters = d.pick(1, 3, 40), d.pick(1, 1, 2), 2 * d.size()
    x = d.x((d.size(1, 2), d.size(5, 9), d.size(5, 9), depth * groups))
    w = d.weights((filters, d.size(1, 3), d.size(1, 3), depth), 0, narrow=d.dtype == np.int8 and not d.size(0, 4))
    if d.is_hybrid and groups > 1:
        w.scale = np.resize(w.scale, filters)
    return d.op([x, w, d.bias(filters, x, w)], d.y(20), "Conv2D", **d.window(), FusedActivationFunction=d.activation())


@case("DEPTHWISE_CONV_2D", f"{ALL} hybrid")
def depthwise(d):
    depth, multiplier = d.size(2), d.size(1, 3)
    x, w = (
        d.x((2, d.size(5, 9), d.size(5, 9), depth)),
        d.weights((1, d.size(1, 3), d.size(1, 3), depth * multiplier), 3),
    )
    if d.is_hybrid:
        w.scale = np.resize(w.scale, depth * multiplier)
    options = {**d.window(), "DepthMultiplier": multiplier, "FusedActivationFunction": d.activation()}
    return d.op([x, w, d.bias(depth * multiplier, x, w)], d.y(8), "DepthwiseConv2D", **options)


def transposed_sizes(d, window, axes, taps):
    """The spatial sizes of a result, and of the input that gives it."""
    sizes = [d.size(4, 9) for _ in axes]
    reach = [size - (tap - 1) * window["Padding"] for size, tap in zip(sizes, taps, strict=True)]
    return sizes, [-(-length // window[f"Stride{axis}"]) for length, axis in zip(reach, axes, strict=True)]


@case("TRANSPOSE_CONV", f"{ALL} hybrid")
def transposed(d):
    window, taps = d.window(dilated=False), (d.size(1, 4), d.size(1, 4))
    sizes, counts = transposed_sizes(d, window, "HW", taps)
    x, w = d.x((2, *counts, 3)), d.weights((4, *taps, 3), 0)
    inputs = [ints(2, *sizes, 4), w, x, *[d.bias(4, x, w)] * d.flag()]
    return d.op(inputs, d.y(8), "TransposeConv", **window, FusedActivationFunction=d.activation())


@case("CONV_3D")
def convolution_3d(d):
    inputs = [d.x((1, 5, 6, 7, 2)), d.weights((2, 3, 1, 2, 3)), d.bias(3)]
    return d.op(inputs, d.y(), "Conv3D", **d.window("DHW"), FusedActivationFunction=d.activation())


@case("CONV_3D_TRANSPOSE")
def transposed_3d(d):
    window, taps = d.window("DHW", dilated=False), (2, 3, 1)
    sizes, counts = transposed_sizes(d, window, "DHW", taps)
    return d.op(
        [ints(1, *sizes, 3), d.weights((*taps, 3, 2)), d.x((1, *counts, 2)), d.bias(3)], d.y(), "Conv3D", **window
    )


@case("FULLY_CONNECTED", f"{ALL} hybrid")
def fully_connected(d):
    depth, units, keeps = d.pick(4, 12, 300), d.size(2, 30), d.flag()
    x, w = d.x((*d.shape(1, 2), depth) if keeps or d.flag() else (3, 2, depth // 2)), d.weights((units, depth), 0)
    options = {"FusedActivationFunction": d.activation(), "KeepNumDims": keeps, "AsymmetricQuantizeInputs": d.flag()}
    return d.op([x, w, d.bias(units, x, w) if d.size(0, 3) else None], d.y(2 * depth**0.5), "FullyConnected", **options)


@case("BATCH_MATMUL", f"{SIGNED} hybrid")
def batch_matmul(d):
    adjoint = d.flag() and not d.is_hybrid, d.flag()
    left, right = (4, 7)[:: -1 if adjoint[0] else 1], (7, 5)[:: -1 if adjoint[1] else 1]
    b = d.weights(right) if d.is_hybrid else d.x((*d.pick((), (3,), (2, 1)), *right))
    return d.op(
        [d.x((3, *left) if d.is_hybrid else (2, 3, *left)), b],
        d.y(30),
        "BatchMatMul",
        AdjX=adjoint[0],
        AdjY=adjoint[1],
        AsymmetricQuantizeInputs=d.flag(),
    )


@case("AVERAGE_POOL_2D MAX_POOL_2D", ALL)
@case("L2_POOL_2D")
def pool(d):
    x, taps = d.x((2, d.size(4, 9), d.size(4, 9), 3)), {"FilterHeight": d.size(1, 4), "FilterWidth": d.size(1, 4)}
    return d.op([x], d.y(like=x), "Pool2D", **d.window(dilated=False), **taps, FusedActivationFunction=d.activation())


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", ALL)
def resize(d):
    x, (corners, centres) = d.x((2, d.size(1, 9), d.size(1, 9), 2)), d.pick((0, 0), (1, 0), (0, 1))
    kind = d.op_type.title().replace("_", "")
    return d.op(
        [x, ints(d.size(1, 14), d.size(1, 14))], d.y(like=x), kind, AlignCorners=corners, HalfPixelCenters=centres
    )


@case("MEAN SUM REDUCE_MAX REDUCE_MIN", f"{ALL} int32")
@case("REDUCE_PROD", "float32 int32")
@case("REDUCE_ALL REDUCE_ANY", "bool")
def reduction(d):
    x = d.x(d.shape(1, 2) if d.op_type == "REDUCE_PROD" else None, 2)
    axes = ints(d.rng.integers(-len(x.shape), len(x.shape), d.size(1, 2)))
    return d.op([x, axes], d.y(like=x if "REDUCE" in d.op_type else None), "Reducer", KeepDims=d.flag())


@case("ARG_MAX ARG_MIN", "float32 int8")
def arg_extreme(d):
    dtype, number = d.pick((np.int32, 2), (np.int64, 4))
    return d.op(
        [d.x(d.shape(2)), ints([d.size(-2, 1)])], Tensor(dtype), d.op_type.title().replace("_", ""), OutputType=number
    )


@case("CUMSUM", "float32 int32")
def cumsum(d):
    return d.op([d.x(d.shape(2)), ints(d.size(-2, 1))], d.y(), "Cumsum", Exclusive=d.flag(), Reverse=d.flag())


@case("TOPK_V2", "float32 int8")
def top_k(d):
    x = d.x()
    return d.op([x, ints(d.size(1, 2))], [d.y(like=x), Tensor(np.int32)])


@case("CONCATENATION", BYTES)
def concatenation(d):
    first = d.x((3, 4, 5))
    like = None if d.dtype == np.uint8 else first
    return d.op([first, d.x((3, 4, 5), like=like)], d.y(like=like), "Concatenation", Axis=d.size(-3, 2))


def moving(op_types, forms="float32 int8"):
    """For a function that gives the operands after the first, which has the shape [2, 4, 6, 4], and the options."""

    def register(function):
        def build(d):
            x, (others, kind, options) = d.x((2, 4, 6, 4)), function(d)
            return d.op(
                [x, *others],
                [d.y(like=x) for _ in range(options.get("NumSplits", options.get("Num", 1)))],
                kind,
                **options,
            )

        return case(op_types, forms)(build)

    return register


moving("PAD", ALL)(lambda d: ([ints(d.rng.integers(0, 3, (4, 2)))], None, {}))
moving("PADV2", "float32")(
    lambda d: ([ints(d.rng.integers(0, 3, (4, 2))), stored(d.pick(1.5, [2.5]), np.float32)], None, {})
)
moving("MIRROR_PAD")(lambda d: ([ints(d.rng.integers(0, 2, (4, 2)))], "MirrorPad", {"Mode": d.size(0, 1)}))
moving("RESHAPE")(lambda d: d.pick(([ints(-1, 8)], None, {}), ([], "Reshape", {"NewShape": np.int32([6, -1, 2])})))
moving("TRANSPOSE")(lambda d: ([ints(d.rng.permutation(4) - 4 * d.flag())], None, {}))
moving("EXPAND_DIMS")(lambda d: ([ints(d.size(-5, 4))], None, {}))
moving("TILE")(lambda d: ([ints(d.rng.integers(1, 3, 4))], None, {}))
moving("REVERSE_V2")(lambda d: ([ints([d.size(-4, 3)])], None, {}))
moving("BROADCAST_TO")(lambda d: ([ints(2, 2, 4, 6, 4)], None, {}))
moving("SLICE")(lambda d: ([ints(d.rng.integers(0, 2, 4)), ints(1, -1, d.size(1, 4), 2)], None, {}))
moving("SPLIT_V")(lambda d: ([ints(1, -1, 2), ints(d.pick(2, -2, 1))], "SplitV", {"NumSplits": 3}))
moving("UNPACK")(lambda d: ([], "Unpack", {"Num": 4, "Axis": d.pick(1, -1)}))
moving("SPACE_TO_DEPTH")(lambda d: ([], "SpaceToDepth", {"BlockSize": 2}))
moving("DEPTH_TO_SPACE")(lambda d: ([], "DepthToSpace", {"BlockSize": 2}))
moving("SPACE_TO_BATCH_ND")(lambda d: ([ints(2, 3), ints([[1, 1], [d.pick(0, 3), 0]])], None, {}))
moving("BATCH_TO_SPACE_ND")(lambda d: ([ints(2, 1), ints(d.rng.integers(0, 2, (2, 2)))], None, {}))
moving("GATHER")(
    lambda d: ([fed(d.rng.integers(0, 4, (2, 3)))], "Gather", {"Axis": d.pick(1, 2, -1), "BatchDims": d.size(0, 1)})
)
moving("GATHER_ND")(lambda d: ([fed(d.rng.integers(0, 2, (3, d.size(1, 4))))], None, {}))
moving("REVERSE_SEQUENCE", "float32")(lambda d: ([ints(d.size(1, 4), 2)], "ReverseSequence", {"SeqDim": d.size(1, 3)}))
moving("DYNAMIC_UPDATE_SLICE", "float32")(lambda d: ([d.x((1, 2, 3, 4)), ints(d.rng.integers(-1, 6, 4))], None, {}))
moving("ADD_N", "float32")(lambda d: ([d.x((2, 4, 6, 4)), d.x((2, 4, 6, 4))], None, {}))


@moving("STRIDED_SLICE")
def strided_slice(d):
    starts, ends, steps = (
        d.rng.integers(-2, 2, 3),
        d.rng.integers(-7, 8, 3),
        np.array([d.pick(1, 2, -1) for _ in range(3)]),
    )
    masks, special = (
        {"BeginMask": d.size(0, 7), "EndMask": d.size(0, 7)},
        d.pick("ShrinkAxisMask", "NewAxisMask", "EllipsisMask", "Offset"),
    )
    if special == "Offset":
        return [ints(*starts % 2, 1), ints(1, 2, 3, 2), ints(1, 1, 2, 1)], "StridedSlice", {special: True}
    steps[at := d.size(0, 2)] = 1
    return (
        [ints(starts), ints(ends), ints(steps)],
        "StridedSlice",
        {**{name: mask & ~(1 << at) for name, mask in masks.items()}, special: 1 << at},
    )


@case("SPLIT")
def split(d):
    return d.op([ints(d.size(-2, 1)), d.x((4, 6))], [d.y(), d.y()], "Split", NumSplits=2)


@case("PACK")
def pack(d):
    return d.op([d.x((2, 3)), d.x((2, 3))], d.y(), "Pack", ValuesCount=2, Axis=d.size(-3, 2))


@case("SQUEEZE")
def squeeze(d):
    return d.op([d.x((1, 3, 1))], d.y(), "Squeeze", SqueezeDims=np.int32(d.pick([], [0], [-1, 0])))


@case("SELECT SELECT_V2")
def select(d):
    shape = d.pick((3, 3), (3,), ())
    return d.op([fed(d.rng.random(shape) < 0.5), d.x((3, 3)), d.x((3, 3))], d.y())


@case("WHERE", "bool int32")
def where(d):
    x = d.x(span=2)
    x.data.flat[0] = 1  # LiteRT cannot hand an empty tensor to Python
    return d.op([x], Tensor(np.int64))


@case("UNIQUE", "int32")
def unique(d):
    return d.op([d.x((12,))], [d.y(), Tensor(np.int32)], "Unique", IdxOutType=2)


@case("ONE_HOT")
def one_hot(d):
    return d.op([fed(d.rng.integers(-1, 5, (2, 3))), ints(4), d.x(()), d.x(())], d.y(), "OneHot", Axis=d.size(-1, 2))


@case("RANGE", "float32 int32")
def arange(d):
    return d.op([fed(d.dtype.type(each)) for each in d.pick((1, 9, 2), (5, -3, -3))], d.y())


@case("EMBEDDING_LOOKUP", "float32 hybrid")
def embedding(d):
    return d.op([fed(d.rng.integers(0, 5, 7, np.int32)), d.weights((5, 4), 0)], d.y())


@case("UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", "float32 int32")
def segments(d):
    return d.op([d.x((5, 2)), fed(d.rng.integers(-1, 4, 5, np.int32)), ints(d.pick(5, [5]))], d.y())


@case("SEGMENT_SUM")
def sorted_segments(d):
    return d.op([d.x((5, 2)), fed(np.int32([0, 0, 1, d.size(1, 2), 2]))], d.y())


@case("SCATTER_ND")
def scatter(d):
    return d.op([ints(d.rng.integers(0, 3, (4, 1))), d.x((4, 2)), ints(3, 2)], d.y())


@case("SPARSE_TO_DENSE")
def sparse_to_dense(d):
    indices, shape = d.pick(([[0, 1], [2, 0]], [3, 2]), ([1, 3], [5]))
    return d.op([ints(indices), ints(shape), d.x(d.pick((), (2,))), d.x(())], d.y(), "SparseToDense")


@case("BUCKETIZE")
def bucketize(d):
    return d.op([d.x()], Tensor(np.int32), "Bucketize", Boundaries=np.float32([-1, 0, 2.5]))


@case("BITWISE_XOR RIGHT_SHIFT", "int32")
def bitwise(d):
    return d.op([d.x((9,), 1000), d.x((9,), 9, positive=True)], d.y())


@case("RFFT2D")
def fourier(d):
    return d.op([d.x((2, d.size(1, 5), d.size(3, 9))), ints(d.pick(1, 4), 8)], Tensor(np.complex64))


def state(shape, dtype=np.float32, **details):
    return Tensor(dtype, shape, fields={"IsVariable": True}, **details)


def sequence(d, depth):
    """The input of a recurrent layer with a batch of 2, and its option for the layout."""
    if "SEQUENCE" not in d.op_type:
        return d.x((2, depth), 2), {}
    is_time_major = d.flag()
    return d.x((3, 2, depth) if is_time_major else (2, 3, depth), 2), {"TimeMajor": is_time_major}


@case("RNN UNIDIRECTIONAL_SEQUENCE_RNN", "float32 hybrid")
def rnn(d):
    x, layout = sequence(d, 5)
    inputs = [x, d.weights((4, 5)), d.weights((4, 4)), d.bias(4), state((2, 4))]
    return d.op(
        inputs,
        d.y(),
        "SequenceRNN" if layout else "RNN",
        **layout,
        FusedActivationFunction=d.pick(1, 4),
        AsymmetricQuantizeInputs=d.flag(),
    )


@case("LSTM", "float32 hybrid")
@case("UNIDIRECTIONAL_SEQUENCE_LSTM", "float32 hybrid int8")
def lstm(d):
    (x, layout), has_input_gate = sequence(d, 5), d.flag()
    peeps, projects, normalises = (d.flag() and not d.has_codes for _ in range(3))
    width = 3 if projects else 4

    def for_gates(make, count=4, is_present=True):
        return [make(at) if is_present and (at or has_input_gate) else None for at in range(count)]

    weights = for_gates(lambda at: d.weights((4, 5)))
    h = state((2, width), d.dtype, **d.quantisation(1))
    inputs = [
        x,
        *weights,
        *for_gates(lambda at: d.weights((4, width))),
        *for_gates(lambda at: d.weights((4,)), 3, peeps),
    ]
    inputs += for_gates(lambda at: d.bias(4, x, weights[at]))
    inputs += [d.weights((width, 4)), d.bias(width)] if projects else [None, None]
    inputs += [h, state((2, 4), np.int16, scale=2.0 ** d.size(-14, -10)) if d.has_codes else state((2, 4))]
    inputs += for_gates(lambda at: d.bias(4), is_present=normalises)
    options = {
        "FusedActivationFunction": 4 if d.has_codes else d.pick(4, 1),
        "CellClip": d.pick(0.0, 0.7),
        "ProjClip": d.pick(0.0, 0.5),
    }
    operator = d.op(
        inputs,
        d.y(like=h),
        "UnidirectionalSequenceLSTM" if layout else "LSTM",
        **layout,
        **options,
        AsymmetricQuantizeInputs=d.flag(),
    )
    if d.has_codes:
        operator.intermediates = [
            *(Tensor(np.float32, (0,)) for _ in range(4)),
            Tensor(np.int8, (0,), scale=h.scale, zero=h.zero),
        ]
    return operator


@case("SVDF", "float32 hybrid int8")
def svdf(d):
    rank, x, times, memory = d.pick(1, 2, 3), d.x((2, 5), 1), d.weights((6, 4)), state((2, 24))
    if d.has_codes:
        times = stored(d.rng.integers(-900, 900, (6, 4)), np.int16, scale=0.001)
        memory = state((2, 24), np.int16, scale=d.rng.uniform(1e-4, 1e-3))
    inputs = [x, d.weights((6, 5)), times, d.bias(6 // rank, memory, times) if d.flag() else None, memory]
    return d.op(
        inputs,
        d.y(),
        "SVDF",
        Rank=rank,
        FusedActivationFunction=1 if d.has_codes else d.pick(0, 1),
        AsymmetricQuantizeInputs=d.flag(),
    )


@case("BITCAST")
def bitcast(d):
    return d.op([d.x()], Tensor(np.int32))


@case("MATRIX_DIAG MATRIX_SET_DIAG")
def diagonal(d):
    return d.op([*[d.x((2, 3, 4))] * ("SET" in d.op_type), d.x((2, 3))], d.y())


@case("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5")
def suppression(d):
    is_soft = d.op_type.endswith("5")
    limits = [stored(each, np.float32) for each in (d.pick(0.2, 0.6), d.pick(-1, 0.4), *[d.pick(0, 0.5)] * is_soft)]
    inputs = [fed(d.rng.random((20, 4), np.float32)), fed(d.rng.random(20, np.float32)), ints(d.pick(4, 25)), *limits]
    return d.op(inputs, [Tensor(np.int32), *[d.y()] * is_soft, Tensor(np.int32)])


@case("TFLite_Detection_PostProcess", "float32 uint8")
def detection(d):
    is_regular, anchors = d.flag(), d.x((60, 4), positive=True)
    anchors.is_stored = True
    options = {
        "num_classes": 3,
        "max_detections": d.size(2, 5),
        "max_classes_per_detection": 1 if is_regular or d.has_codes else d.size(1, 2),
    }
    options |= {
        "use_regular_nms": is_regular,
        "detections_per_class": d.size(2, 4),
        "nms_score_threshold": 0.1,
        "nms_iou_threshold": d.pick(0.2, 0.6),
    }
    options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    inputs = [d.x((1, 60, d.pick(4, 6))), d.x((1, 60, d.pick(3, 4)), 1), anchors]
    return Operator(d.op_type, inputs, [Tensor(np.float32) for _ in range(4)], options)


@case("REDUCE_PROD", "int8 int16")
def product_of_codes(d):
    x = d.x(tuple(d.size(1, 3) for _ in range(d.size(1, 3))), 1.5)
    return d.op(
        [x, ints(d.rng.integers(-len(x.shape), len(x.shape), d.size(1, 2)))], d.y(2), "Reducer", KeepDims=d.flag()
    )


def both_directions(d, kind, operands, auxiliaries, **options):
    (x, layout), merges = sequence(d, 5), d.flag()
    merges &= kind == "RNN" or layout["TimeMajor"]  # otherwise LiteRT reads beyond the end of its states
    inputs = [x, *operands, *[None] * auxiliaries]
    options |= {"MergeOutputs": merges, "AsymmetricQuantizeInputs": d.flag(), "FusedActivationFunction": d.pick(1, 4)}
    return d.op(inputs, [d.y() for _ in range(2 - merges)], f"BidirectionalSequence{kind}", **layout, **options)


@case("BIDIRECTIONAL_SEQUENCE_RNN")  # LiteRT crashes on the hybrid form
def bidirectional_rnn(d):
    return both_directions(d, "RNN", [*rnn(d).inputs[1:], *rnn(d).inputs[1:]], 3)


@case("BIDIRECTIONAL_SEQUENCE_LSTM", "float32 hybrid")
def bidirectional_lstm(d):
    forward, backward = lstm(d).inputs, lstm(d).inputs
    while backward[18].shape != forward[18].shape:  # LiteRT needs one width for both
        backward = lstm(d).inputs
    operands = [*forward[1:18], *backward[1:18], *forward[18:20], *backward[18:20]]
    return both_directions(d, "LSTM", operands, 9, CellClip=d.pick(0.0, 0.7), ProjClip=d.pick(0.0, 0.5))
