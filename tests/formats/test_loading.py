"""A model in any form gives what the real runtime gave for the clean file; all else is named for what it is."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import zipfile

import numpy as np
import onnx
import pytest
from google.protobuf import json_format, text_format

import explorer
from explorer.errors import ModelError
from explorer.formats.tensorflow import schema
from tests.io.packing import APPLE_DOUBLE, files_of, tarred, write, zipped
from tests.support.corpus import case

ONNX, EXTERNAL, IR = case("cond_dynamo"), case("external_data_convnext"), case("loop_condition")
GRAPH, META, SAVED = case("v1_counter_loop"), case("v1_resource_variables"), case("saved_model_variables")
EACH_FORMAT = pytest.mark.parametrize("clean", [ONNX, EXTERNAL, IR, GRAPH, META, SAVED], ids=str)
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"4d" * 32 + b"\nsize 90405214\n"


def assert_opens_as(source, clean):
    session, (inputs, expected) = explorer.load(source).session(), clean.runs[0]
    if initialisers := clean.about.get("init"):
        session.run({}, [], initialisers)
    for name, found in session.run(inputs, list(expected)).items():
        np.testing.assert_allclose(found, expected[name], rtol=1e-3, atol=1e-4)


def _as_text(kind, clean, name=""):
    return text_format.MessageToString(schema.new(kind).FromString((clean.path / name).read_bytes()))


TEXTS = {
    "onnx text": (ONNX, lambda: onnx.printer.to_text(onnx.load(ONNX.path))),
    "textproto": (ONNX, lambda: "# proto-file: onnx.proto\n" + text_format.MessageToString(onnx.load(ONNX.path))),
    "json": (ONNX, lambda: json_format.MessageToJson(onnx.load(ONNX.path), sort_keys=True)),
    "json with proto names": (
        ONNX,
        lambda: json_format.MessageToJson(onnx.load(ONNX.path), preserving_proto_field_name=True),
    ),
    "graphdef": (GRAPH, lambda: _as_text("Graph", GRAPH)),
    "metagraph": (META, lambda: _as_text("MetaGraph", META)),
    "ir": (IR, lambda: IR.path.read_text().replace('"1.0"?>', '"1.0" encoding="UTF-8"?>')),
}
SAVINGS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "after blank lines": lambda text: f"\n\n  {text}".encode(),
    "gzipped": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("language", TEXTS)
def test_text_is_read_however_it_was_saved(language, tmp_path):
    clean, text = TEXTS[language][0], TEXTS[language][1]()
    write(tmp_path, {"model.bin": IR.path.with_suffix(".bin").read_bytes()})
    for name, save in SAVINGS.items():
        if (language, name) == ("ir", "after blank lines"):
            text = text.partition("?>")[2]  # XML allows nothing before its declaration
        assert_opens_as(write(tmp_path, {"model.DAT": save(text)}) / "model.DAT", clean)
    assert len(explorer.load(text.encode()).nodes) == len(explorer.load(clean.path).nodes)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (
            '<ir_version: 10, opset_import: ["": 21]>\ng (float x) => (y) {\n  "é" = Neg(x y = Neg(x)\n}',
            "ONNX text, at line 3, column 15",
        ),
        (
            '<ir_version: 10, opset_import: ["": 21]>\ng (float x) => (y) {\n  y = Neg(x)\n',
            "line 4, column 1.*truncated",
        ),
        ("g (float x) => (y) { y = Neg(x) }", "names no opset.*Start it with <ir_version"),
        ("ir_version: 10\ngraph {\n  nod {}\n}", "textproto, at line 3, column 3.*nod"),
        ('{"irVersion": 10,\n "graph": {,}}', "JSON, at line 2, column 12"),
        ('{"irVersion": 10, "graph": {"nod": []}}', 'no field named "nod"'),
        ("node {\n  name: 'a'\n  op: Neg\n}", "TensorFlow text, at line 3, column 7"),
        ('<?xml version="1.0"?>\n<net>\n <layers></net>', "XML, at line 3, column 12: mismatched tag"),
    ],
)
def test_a_syntax_error_gives_its_place(text, place):
    with pytest.raises(ModelError, match=place):
        explorer.load(text.encode())


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
@pytest.mark.parametrize("language", TEXTS)
def test_utf16_is_read_where_the_language_allows_it_and_named_elsewhere(language, encoding):
    clean, text = TEXTS[language][0], TEXTS[language][1]()
    if not language.startswith("json"):
        with pytest.raises(ModelError, match="Save it as UTF-8"):
            explorer.load(text.encode(encoding))
    if language.startswith("json") or language == "ir":
        model = explorer.load(text.replace('encoding="UTF-8"', 'encoding="UTF-16"').encode(encoding))
        assert len(model.nodes) == len(explorer.load(clean.path).nodes)


def test_text_in_another_encoding_is_not_misread():
    with pytest.raises(ModelError, match=r"not valid UTF-8 in line 2\. Save it as UTF-8"):
        explorer.load('<ir_version: 10>\ng (float "é") => (y) {}'.encode("cp1252"))
    latin = IR.path.read_text().replace('"1.0"?>', '"1.0" encoding="latin-1"?>').replace('<net name="', '<net name="é')
    assert explorer.load(latin.encode("latin-1")).network.name.startswith("é")


@pytest.mark.parametrize("clean", [ONNX, GRAPH, META], ids=str)
@pytest.mark.parametrize(
    "name", ["MODEL.ONNX", "model.pb", "model.xml", "model.bin", "model.json", "model.zip", "model"]
)
def test_the_name_does_not_count(clean, name, tmp_path):
    assert_opens_as(write(tmp_path, {name: clean.path.read_bytes()}) / name, clean)


@pytest.mark.parametrize("stem", ["m", "M.v1"])
def test_ir_is_given_by_either_file(stem, tmp_path):
    files = {f"{stem}{suffix}": IR.path.with_suffix(suffix).read_bytes() for suffix in (".xml", ".bin")}
    write(tmp_path, files)
    for name in (*files, ""):
        assert_opens_as(tmp_path / name, IR)


def test_ir_does_not_hide_another_model_of_the_same_stem(tmp_path):
    write(tmp_path, files_of(IR.folder) | {"model.onnx": ONNX.path.read_bytes()})
    with pytest.raises(ModelError, match="holds 2 models"):
        explorer.load(tmp_path)


@pytest.mark.parametrize("clean", [EXTERNAL, IR, SAVED], ids=str)
def test_weights_under_a_gz_name_are_to_be_unpacked(clean, tmp_path):
    write(tmp_path, {f"{name}.gz": gzip.compress(data) for name, data in files_of(clean.folder).items()})
    with pytest.raises(explorer.ExplorerError, match=r"Unpack '.*\.gz' with gunzip"):
        assert_opens_as(tmp_path, clean)


def test_a_saved_model_is_given_by_its_folder_or_its_file():
    assert_opens_as(SAVED.path, SAVED)
    assert_opens_as(SAVED.path / "saved_model.pb", SAVED)


@EACH_FORMAT
def test_every_file_may_be_gzipped(clean, tmp_path):
    write(tmp_path, {name: gzip.compress(data) for name, data in files_of(clean.folder).items()})
    assert_opens_as(tmp_path, clean)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_bytes(compress):
    assert_opens_as(compress(ONNX.path.read_bytes()), ONNX)


@EACH_FORMAT
@pytest.mark.parametrize("pack", [zipped, tarred, lambda files: tarred(files, "gz")], ids=["zip", "tar", "tgz"])
def test_an_archive_with_one_model(clean, pack, tmp_path):
    files = files_of(clean.folder, "./modèle 1/")
    litter = {f"__MACOSX/{name}": data for name, data in files.items()} | {"._model.onnx": APPLE_DOUBLE}
    tensor = onnx.numpy_helper.from_array(np.ones((1, 3), np.float32), "x").SerializeToString()
    others = {
        "README.md": b"# Use\nrun(x)\n",
        "empty": b"",
        "test_data_set_0/input_0.pb": tensor,
        "labels.xml": b"<a/>",
    }
    data = pack(litter | others | files)
    assert_opens_as(write(tmp_path, {"download": data}) / "download", clean)
    assert_opens_as(data, clean)
    assert os.listdir(tmp_path) == ["download"]


@EACH_FORMAT
def test_a_folder_with_one_model_under_an_awkward_path(clean, tmp_path, monkeypatch):
    write(
        tmp_path / "mes modèles" / "v 1",
        files_of(clean.folder, "export/") | {".git/objects/ab": ONNX.path.read_bytes()},
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert_opens_as("~/mes modèles/v 1", clean)


def test_of_several_models_one_is_chosen_by_its_path(tmp_path):
    files = files_of(ONNX.folder, "a/") | files_of(IR.folder, "b/")
    write(tmp_path, {"both.zip": zipped(files)})
    for source in (tmp_path / "both.zip", write(tmp_path / "both", files)):
        with pytest.raises(
            ModelError, match=r"holds 2 models\. Add one of these to the path: 'a.model\.onnx', 'b.model\.xml'"
        ):
            explorer.load(source)
        assert_opens_as(source / "a" / "model.onnx", ONNX)
        assert_opens_as(source / "b" / "model.bin", IR)
        assert_opens_as(source / "b", IR)
        with pytest.raises(ModelError, match=r"There is no file.*Did you mean '(a/)?model\.onnx'"):
            explorer.load(source / "a" / "modle.onnx")


def test_a_model_outlives_its_file(tmp_path):
    clean = case("lstm_gru_legacy")
    path = write(tmp_path, {"m": clean.path.read_bytes()}) / "m"
    model = explorer.load(path)
    path.write_bytes(bytes(path.stat().st_size))
    assert_opens_as(model, clean)


def test_weights_are_found_after_a_change_of_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(EXTERNAL.folder)
    model = explorer.load("model.onnx")
    monkeypatch.chdir(tmp_path)
    assert_opens_as(model, EXTERNAL)


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ModelError, match=r"is a pipe.*Save the model to a file"):
        explorer.load(tmp_path / "pipe")


def _npy():
    np.save(stream := io.BytesIO(), np.ones(3))
    return stream.getvalue()


STRANGERS = {
    "a git-LFS pointer": LFS,
    "an HTML page": b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>",
    "an HTML page, ": '<HTML lang="en">'.encode("utf-16"),
    "an empty file": b"",
    "a truncated file: it has 500 bytes of at least": ONNX.path.read_bytes()[:500],
    "a truncated file: it has 300 bytes": GRAPH.path.read_bytes()[:300],
    "a truncated file: it has only 3": ONNX.path.read_bytes()[:3],
    "truncated file .Compressed": gzip.compress(ONNX.path.read_bytes())[:-30],
    "truncated file .File is not a zip": zipped({"m.onnx": ONNX.path.read_bytes()})[:-30],
    "truncated file .unexpected end": tarred({"m.onnx": ONNX.path.read_bytes()})[:1000],
    r"an \.ort file": b"\x14\0\0\0ORTM\0\0\0\0",
    "a PyTorch checkpoint, which": zipped({"archive/data.pkl": pickle.dumps({}, 2), "archive/version": b"3\n"}),
    "a PyTorch checkpoint, which is": pickle.dumps(0x1950A86A20F9469CFC6C, 2) + pickle.dumps(1001, 2),
    "a pickle": pickle.dumps({"weights": [1, 2]}),
    "a safetensors file": (64).to_bytes(8, "little") + b'{"w":{"dtype":"F32","shape":[0],"data_offsets":[0,0]}}',
    "a GGUF file": b"GGUF\x03\0\0\0",
    r"a Keras \.h5 file": b"\x89HDF\r\n\x1a\n\0\0\0\0",
    r"a Keras \.keras file": zipped(
        {"metadata.json": b"{}", "config.json": b"{}", "model.weights.h5": b"\x89HDF\r\n\x1a\n"}
    ),
    "a NumPy array": _npy(),
    "not an ONNX, TensorFlow, OpenVINO or TFLite model. It starts with 'Entry not found'": b"Entry not found",
    "no ONNX, TensorFlow, OpenVINO or TFLite model, only 'notes.txt'": zipped({"notes.txt": b"hello"}),
    "Archives within it are not searched": zipped({"inner.zip": zipped({"notes.txt": b"hello"})}),
    "no model that can be opened: 'm.onnx' is a git-LFS pointer": zipped({"m.onnx": LFS, "README": b"hello"}),
    "a method other than deflate": zipped({"m.onnx": ONNX.path.read_bytes()}, zipfile.ZIP_BZIP2),
}


@pytest.mark.parametrize("words", STRANGERS)
def test_what_is_not_ours_is_named(words, tmp_path):
    with pytest.raises(ModelError, match=rf"my model\.onnx'.* {words}"):
        explorer.load(write(tmp_path, {"my model.onnx": STRANGERS[words]}) / "my model.onnx")


def test_a_model_cut_anywhere_is_called_truncated():
    data = case("shape_start_end").path.read_bytes()
    for length in range(1, len(data)):
        with pytest.raises(ModelError, match="truncated"):
            explorer.load(data[:length])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("", "path is empty"),
        ("https://example.org/m.onnx", "Download the model first"),
        ("g () => () {\n}", r"text\.encode"),
        ("a\0b", "no file"),
        ("x" * 5000, "no file"),
    ],
    ids=range(5),
)
def test_what_is_not_a_path(source, words):
    with pytest.raises(ModelError, match=words):
        explorer.load(source)


@pytest.mark.parametrize("name", ["textproto", "json", "graphdef", "metagraph"])
def test_text_that_is_cut_short_is_called_truncated(name):
    text = TEXTS[name][1]().rstrip()
    for end in (text.rindex('"'), len(text) - 1):
        with pytest.raises(ModelError, match="truncated file"):
            explorer.load(text[:end].encode())


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("m.onnx_data", bytes(100), "seems to hold the weights"),
        ("m.ckpt.data-00000-of-00001", bytes(100), "seems to hold the weights"),
        ("m.pt2", zipped({"m/archive_format": b"pt2", "m/archive_version": b"0"}), r"load\(torch.export.load"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_lies_beside_a_model_is_named(name, data, words, tmp_path):
    with pytest.raises(ModelError, match=words):
        explorer.load(write(tmp_path, {name: data}) / name)
