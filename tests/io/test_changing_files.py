"""A loaded model keeps its values whatever happens to its files, or says that it must be loaded again."""

import gzip
import os
import shutil
import tempfile
import tracemalloc

import numpy as np
import onnx
import pytest

import explorer
from explorer.errors import ExplorerError, ModelError
from explorer.io import spool, weight_files
from tests.formats.test_loading import SAVED
from tests.io.packing import files_of, tarred, write, zipped
from tests.support.models import proto_from_text

SIZE = 4096
X = np.zeros(SIZE, np.float32)
CHANGED = "has changed since the model was loaded.*Load the model again"
IR = f"""<net version="11"><layers>
    <layer id="0" name="x" type="Parameter" version="opset1"><data shape="{SIZE}" element_type="f32"/>
        <output><port id="0" names="x"/></output></layer>
    <layer id="1" name="w" type="Const" version="opset1">
        <data shape="{SIZE}" element_type="f32" offset="0" size="{4 * SIZE}"/><output><port id="0"/></output></layer>
    <layer id="2" name="y" type="Add" version="opset1">
        <input><port id="0"/><port id="1"/></input><output><port id="2" names="y"/></output></layer>
    <layer id="3" name="result" type="Result" version="opset1"><input><port id="0"/></input></layer></layers><edges>
    <edge from-layer="0" from-port="0" to-layer="2" to-port="0"/><edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
    <edge from-layer="2" from-port="2" to-layer="3" to-port="0"/></edges></net>""".encode()


def with_external(text, locations):
    proto = proto_from_text(text)
    for name in locations:
        weight = proto.graph.initializer.add(name=name, dims=[SIZE], data_type=1, data_location="EXTERNAL")
        weight.external_data.add(key="location", value=name)
    return proto.SerializeToString()


def onnx_files(fill):
    graph = with_external(f"g (float[{SIZE}] x) => (y) {{ y = Add(x, w) }}", ["w"])
    return {"w": (X + fill).tobytes(), "model": graph}


EXPORTS = {
    "onnx": onnx_files,
    "ir": lambda fill: {"model.bin": (X + fill).tobytes(), "model": IR},
    "gzip": lambda fill: {"w": gzip.compress((X + fill).tobytes(), 0), "model": onnx_files(fill)["model"]},
    "zip": lambda fill: {"model": zipped(onnx_files(fill))},
    "tar": lambda fill: {"model": tarred(onnx_files(fill))},
    "tar.gz": lambda fill: {"model": tarred(onnx_files(fill), "gz")},
}


def rewrite(path, data):
    """In place, and with the old modification time."""
    before = path.stat()
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path, data):
    path.with_name("new").write_bytes(data)
    path.with_name("new").replace(path)


CHANGES = {
    "rewritten": rewrite,
    "replaced": replace,
    "truncated": lambda path, data: path.write_bytes(b""),
    "deleted": lambda path, data: path.unlink(),
}
each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
each_export = pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)


@pytest.fixture
def large(monkeypatch):
    """Has every file treated as too large to be read while the model is loaded."""
    monkeypatch.setattr(weight_files, "_KEPT_BYTES", 0)


def load(folder, export=onnx_files):
    return explorer.load(write(folder, export(1)) / "model")


def export_again(folder, export=onnx_files, change=rewrite):
    for name, data in export(2).items():
        change(folder / name, data)


@each_export
@each_change
def test_a_small_model_outlasts_its_files(export, change, tmp_path):
    model = load(tmp_path, export)
    export_again(tmp_path, export, change)
    assert (model.run(X)["y"] == 1).all()


@each_export
@each_change
def test_weights_that_were_not_yet_read_are_refused(export, change, tmp_path, large):
    model = load(tmp_path, export)
    export_again(tmp_path, export, change)
    with pytest.raises(ExplorerError, match=CHANGED):
        model.run(X)
    assert str(model.infer()["y"]) == f"float32[{SIZE}]"


@each_export
@each_change
def test_weights_that_were_read_are_kept(export, change, tmp_path, large):
    model = load(tmp_path, export)
    model.run(X)
    export_again(tmp_path, export, change)
    assert (model.run(X)["y"] == 1).all()


@each_change
def test_all_that_was_made_from_a_model_keeps_its_values(change, tmp_path, large):
    model = load(tmp_path)
    debugger, session, part, folded = model.debug(X), model.session(), model.extract("y"), model.fold()
    view = debugger["w"]
    export_again(tmp_path, change=change)
    debugger.resume()
    model.save(tmp_path / "saved.onnx")
    runners = session, part, folded, explorer.load(tmp_path / "saved.onnx")
    for found in (view, debugger["y"], *(each.run(X)["y"] for each in runners)):
        assert (found == 1).all()
    assert explorer.compare(model, "onnxruntime", X).verdict == "agree"


@pytest.mark.parametrize("export", [onnx_files, EXPORTS["ir"]], ids=["onnx", "ir"])
@pytest.mark.parametrize(
    "use",
    [
        lambda model, folder: model.debug(X).resume(),
        lambda model, folder: model.session().run(X),
        lambda model, folder: model.extract("y").run(X),
        lambda model, folder: model.debug(X).history("y").plot(),
        lambda model, folder: model.cost(X),
        lambda model, folder: model.forecast(X),
        lambda model, folder: explorer.compare(model, folder / "model", X),
        lambda model, folder: explorer.compare(explorer.load(folder / "model"), model, X),
    ],
)
def test_every_use_of_changed_weights_is_refused(use, export, tmp_path, large):
    model = load(tmp_path, export)
    export_again(tmp_path, export)
    with pytest.raises(ModelError, match=CHANGED):
        use(model, tmp_path)


def test_so_are_the_uses_that_only_onnx_has(tmp_path, large):
    model = load(tmp_path)
    export_again(tmp_path)
    with pytest.raises(ModelError, match=CHANGED):
        model.fold().run(X)
    with pytest.raises(ModelError, match=CHANGED):
        model.save(tmp_path / "saved.onnx")
    with pytest.raises(ModelError, match=CHANGED):
        explorer.compare(model, "onnxruntime", X)


def test_the_solver_keeps_its_constants_or_refuses(tmp_path, large):
    def small(fill):
        return {"model.bin": (X + fill).tobytes(), "model": IR.replace(b'shape="4096"', b'shape="1"')}

    solved, unsolved = load(tmp_path, small), explorer.load(tmp_path / "model")
    solved.infer()
    export_again(tmp_path, small)
    assert solved.infer({"x": "float32[1]"})["w"].value.tolist() == [1]
    with pytest.raises(ModelError, match=CHANGED):
        unsolved.infer()


def test_a_file_that_is_written_while_it_is_read_is_refused(tmp_path, large, monkeypatch):
    model, chunks = load(tmp_path), spool._chunks
    monkeypatch.setattr(spool, "_chunks", lambda *arguments: export_again(tmp_path) or chunks(*arguments))
    for _ in range(2):
        with pytest.raises(ModelError, match=CHANGED):
            model.run(X)


def test_a_link_that_is_pointed_elsewhere_is_refused(tmp_path, large):
    write(tmp_path, {"model": onnx_files(1)["model"], "old": onnx_files(1)["w"], "new": onnx_files(2)["w"]})
    (tmp_path / "w").symlink_to("old")
    model = explorer.load(tmp_path / "model")
    (tmp_path / "w").unlink()
    (tmp_path / "w").symlink_to("new")
    with pytest.raises(ModelError, match=CHANGED):
        model.run(X)


def test_weights_that_appear_later_may_belong_to_another_model(tmp_path):
    model = load(tmp_path, lambda fill: {"model": onnx_files(fill)["model"]})
    write(tmp_path, onnx_files(2))
    with pytest.raises(ModelError, match=CHANGED):
        model.run(X)


def test_a_relative_path_outlasts_a_change_of_folder(tmp_path, large, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "one", onnx_files(1)))
    model = explorer.load("model")
    monkeypatch.chdir(write(tmp_path / "other", onnx_files(2)))
    assert (model.run(X)["y"] == 1).all()


@each_change
@pytest.mark.parametrize("name", ["variables.index", "variables.data-00000-of-00001"])
def test_a_checkpoint_is_kept_or_refused(name, change, tmp_path, monkeypatch):
    folder = shutil.copytree(SAVED.path, tmp_path / "model")
    small = explorer.load(folder)
    monkeypatch.setattr(weight_files, "_KEPT_BYTES", 0)
    large, file = explorer.load(folder), folder / "variables" / name
    change(file, bytes(file.stat().st_size))
    inputs, expected = SAVED.runs[0]
    for output, found in small.run(inputs, list(expected)).items():
        np.testing.assert_allclose(found, expected[output], rtol=1e-4)
    with pytest.raises(ModelError, match=CHANGED):
        large.run(inputs)


def test_a_model_knows_its_files(tmp_path):
    folder = shutil.copytree(SAVED.path, tmp_path / "saved").resolve()
    read = {folder / name for name in files_of(folder) if name.startswith(("variables", "saved_model"))}
    assert explorer.load(folder).network.files == read
    for kind, export in EXPORTS.items():
        model = load(tmp_path / kind, export)
        assert model.network.files == model.extract("y").network.files == set((tmp_path / kind).resolve().iterdir())


def test_the_caller_may_change_what_a_model_was_loaded_from():
    proto = proto_from_text("g (float[2] x) => (y) { y = Add(x, w) }")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2]), "w"))
    data = bytearray(proto.SerializeToString())
    models = explorer.load(proto), explorer.load(data)
    proto.graph.initializer[0].raw_data, data[:] = bytes(8), bytes(len(data))
    assert [model.run([0, 0])["y"].tolist() for model in models] == [[1, 2], [1, 2]]


def test_attributes_do_not_reach_the_model():
    text = "g () => (y) { c = Constant<value = float[1, 2] {1, 2}>()  y = Transpose<perm = [1, 0]>(c) }"
    model = explorer.load(proto_from_text(text))
    constant, transpose = model.nodes
    transpose.attributes["perm"].reverse()
    with pytest.raises(ValueError, match="read-only"):
        constant.attributes["value"][0] = 7
    assert transpose.attributes["perm"] == [1, 0] and model.run()["y"].tolist() == [[1], [2]]


def many_files(count):
    names = [f"w{at}" for at in range(count)]
    graph = with_external(f"g () => (y) {{ y = Max({', '.join(names)}) }}", names)
    return {"model": graph} | {name: (X + at).tobytes() for at, name in enumerate(names)}


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files as Linux lists them")
@pytest.mark.parametrize("pack", [dict, lambda files: {"model": zipped(files)}], ids=["folder", "zip"])
def test_many_files_take_few_descriptors_and_little_memory(pack, tmp_path, large):
    model, before = explorer.load(write(tmp_path, pack(many_files(200))) / "model"), len(os.listdir("/proc/self/fd"))
    tracemalloc.start()
    arrays = [value.weight.array for value in model.network.values.values() if value.weight]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert [array[-1] for array in arrays] == list(range(200))
    assert held < 200 * X.nbytes / 2 and len(os.listdir("/proc/self/fd")) <= before + 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_process_does_not_write_over_its_parents_weights(tmp_path):
    model = explorer.load(write(tmp_path, many_files(3)) / "model")
    model.run(outputs="w0")
    awaited, signal = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.read(awaited, 1)
            model.run(outputs="w2")
        finally:
            os._exit(0)
    model.run(outputs="w1")
    os.write(signal, b"!")
    os.waitpid(child, 0)
    assert (model.run(outputs="w1")["w1"] == 1).all()


def test_without_a_temporary_folder_weights_are_read_up_to_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert (load(tmp_path).run(X)["y"] == 1).all()
    monkeypatch.setattr(explorer.limits, "tensor_bytes", X.nbytes - 1)
    with pytest.raises(ModelError, match=r"temporary file.*TMPDIR"):
        load(tmp_path).run(X)
