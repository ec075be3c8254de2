"""Damaged files and arbitrary text give results or our own errors. HYPOTHESIS_PROFILE=thorough searches further."""

import contextlib
import gzip
import random
import shutil
import warnings

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.dims import SymbolTable, parse_conditions, parse_size
from explorer.formats.tensorflow import schema
from explorer.solver import parse_fact
from tests.formats.test_loading import IR, SAVED, TEXTS
from tests.inputs import test_inputs, test_media
from tests.io import inflating
from tests.io.fuzzing import damage_bytes, damage_message, damage_text, damaged, exercise
from tests.io.packing import files_of, tarred, write, zipped
from tests.support.corpus import cases
from tests.support.models import from_text, proto_from_text

SEEDS = st.integers(0, 2**32).map(random.Random)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    explorer.limits.tensor_bytes = "16 MiB"
    yield tmp_path_factory.mktemp("fuzzing")
    explorer.limits.reset()


@contextlib.contextmanager
def only_our_errors():
    with contextlib.suppress(explorer.ExplorerError), warnings.catch_warnings(action="ignore"):
        yield


@pytest.mark.parametrize("kind", ["onnx", "broken", "tensorflow", "openvino"])
def test_damaged_corpus_files(kind, scratch):
    files = {each: each.path / "saved_model.pb" if each.path.is_dir() else each.path for each in cases(kind)}
    small, reached = [each for each, path in files.items() if path.stat().st_size < 12_000], set()

    @given(SEEDS)
    def check(rng):
        clean = rng.choice(small)
        copy = shutil.copytree(clean.folder, scratch / str(clean), dirs_exist_ok=True) / files[clean].relative_to(
            clean.folder
        )
        copy.write_bytes(damaged(files[clean], rng))
        reached.update(exercise(copy, clean.inputs))

    check()
    assert reached >= {"load", "infer", "draw", "run"}


@pytest.mark.parametrize("sound", [inflating.onnx_cases, inflating.tensorflow_cases])
def test_damaged_models_of_one_op(sound, scratch):
    models = list(sound(scratch))

    @given(SEEDS)
    def check(rng):
        _, source, inputs, _ = rng.choice(models)
        is_onnx = isinstance(source, onnx.ModelProto)
        message = (
            onnx.ModelProto.FromString(source.SerializeToString())
            if is_onnx
            else schema.new("Graph").FromString(source)
        )
        exercise(damage_message(message, rng), inputs)

    check()


@pytest.mark.parametrize("language", ["onnx text", "textproto", "json"])
def test_damaged_text(language, scratch):
    clean, text = TEXTS[language][0], TEXTS[language][1]().encode()

    @given(SEEDS)
    def check(rng):
        exercise(rng.choice((damage_text, damage_text, damage_bytes))(text, rng), clean.inputs)

    check()


PACKED = [
    zipped(files_of(IR.folder)),
    tarred(files_of(IR.folder)),
    tarred(files_of(IR.folder), "xz"),
    gzip.compress(IR.path.read_bytes()),
]


@given(st.sampled_from(PACKED), SEEDS)
def test_damaged_archives(scratch, data, rng):
    with only_our_errors():
        explorer.load(damage_bytes(data, rng)).run(IR.inputs, max_steps=2000)


@given(st.sampled_from(["variables.index", "variables.index", "variables.data-00000-of-00001"]), SEEDS)
def test_damaged_checkpoints(scratch, name, rng):
    files = files_of(SAVED.path)
    files[f"variables/{name}"] = damage_bytes(files[f"variables/{name}"], rng)
    with only_our_errors():
        explorer.load(write(scratch / "saved", files)).session()


DATA = [
    *((data, "float[n, 2]") for files in test_inputs.FILES.values() for data in files.values()),
    *((test_media.image(format=format), "float[1, 3, h, w]") for format in ("PNG", "JPEG", "GIF", "TIFF", "BMP")),
    *((data, "float[1, n]") for data in (test_media.pcm(test_media.STEREO, 3), test_media.floats(test_media.STEREO))),
]


@given(st.sampled_from(DATA), SEEDS)
def test_damaged_inputs(scratch, sample, rng):
    data, declared = sample
    model = from_text(f"g ({declared} a, float[2] b) => (y) {{ y = Neg(a) }}")
    path = write(scratch, {"input": damage_bytes(data, rng)}) / "input"
    with only_our_errors():
        model.run(rng.choice((path, {"a": path})))


_ATOMS = st.sampled_from(["n", "m", "0", "1", "-3", "7", str(2**63), "9" * 400, "1.5", "?", "é", "None", "True"])
_EXPRESSIONS = st.recursive(
    _ATOMS,
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "//", "%", "/", "**", "<", ","]), inner),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max", "broadcast", "floor", "n"]), inner, inner),
        st.builds("{}({} / {})".format, st.sampled_from(["floor", "ceil"]), inner, inner),
    ),
    max_leaves=8,
)
_TEXTS = st.one_of(_EXPRESSIONS, _EXPRESSIONS, st.text("nm01 +-*/%()[]<>=,.?\\\0\n"), st.text())


@given(
    _TEXTS,
    _TEXTS,
    st.sampled_from(["==", "<=", "!=", ">", "="]),
    st.sampled_from(["float32[{}, {}]", "sequence<?[{}]>{}", "{}[{}]"]),
)
def test_any_text_as_a_dim_a_condition_or_a_fact(one, other, relation, form):
    proto = proto_from_text("g (float[n, m] x, float[k] z) => (y) { s = Shape(z) y = Concat<axis = 1>(x, x) }")
    for action in (
        lambda: str(parse_size(one)),
        lambda: str(SymbolTable(["n", "m"]).size(one)),
        lambda: list(map(str, parse_conditions(f"{one} {relation} {other}"))),
        lambda: repr(parse_fact(form.format(one, other))),
        lambda: repr(explorer.load(proto).infer({"x": form.format(one, other)})),
        lambda: repr(explorer.load(proto).infer(assume=[f"{one} {relation} {other}"])),
    ):
        with only_our_errors():
            action()
    proto.graph.input[1].type.tensor_type.shape.dim[0].dim_param = one
    exercise(proto, {"x": [[1]], "z": [1]})


def _onnx(change):
    proto = proto_from_text("g (float[n] x) => (y) { y = Neg(x) }")
    change(proto)
    return proto.SerializeToString()


FOUND = {
    "an input with no name": _onnx(lambda proto: proto.graph.input.add()),
    "an opset far below zero": _onnx(lambda proto: setattr(proto.opset_import[0], "version", -(2**63))),
}


@pytest.mark.parametrize("name", FOUND)
def test_what_longer_runs_have_found(name, scratch):
    assert "draw" in exercise(FOUND[name], {"x": [1]})
