"""Weights beside a model come only from its own folder, and without them it is still drawn and solved."""

import os

import numpy as np
import onnx
import pytest

import explorer
from explorer.errors import ExplorerError
from tests.formats.test_loading import EXTERNAL, IR, LFS, SAVED, assert_opens_as
from tests.io.packing import files_of, tarred, write, zipped
from tests.support.models import proto_from_text

WEIGHTS = np.float32([1, 2, 3]).tobytes()


def model_with(location):
    proto = proto_from_text("g (float[3] x) => (y) { y = Add(x, w) }")
    weight = proto.graph.initializer.add(name="w", dims=[3], data_type=onnx.TensorProto.FLOAT, data_location="EXTERNAL")
    weight.external_data.add(key="location", value=str(location))
    return proto.SerializeToString()


def result(source):
    model = explorer.load(source)
    assert str(model.infer()["y"]) == "float32[3]" and "Add" in model.draw().svg
    return model.run([0, 0, 0])["y"].tolist()


@pytest.mark.parametrize("location", ["data/w", "./data/w", "data\\w"])
def test_weights_may_lie_in_a_folder_below(location, tmp_path):
    assert result(write(tmp_path, {"m": model_with(location), "data/w": WEIGHTS}) / "m") == [1, 2, 3]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "is missing"),
        ({"w.data": WEIGHTS[:11]}, "has 11 bytes"),
        ({"w.data": b""}, "has 0 bytes"),
        ({"w.data": LFS}, "is a git-LFS pointer"),
        ({"w.data": b"<!doctype html><html></html>"}, "is an HTML page"),
    ],
)
def test_a_run_names_the_file_that_it_lacks(files, words, tmp_path):
    files = {"m": model_with("w.data"), **files}
    for source in (write(tmp_path, files) / "m", zipped(files)):
        with pytest.raises(ExplorerError, match=rf"w\.data'.* {words}"):
            result(source)


def test_a_file_for_every_tensor_does_not_use_up_the_open_files(tmp_path):
    resource, names = pytest.importorskip("resource"), [f"w{at}" for at in range(300)]
    proto = proto_from_text(f"g (float[3] x) => (y) {{ a = Sum({', '.join(names)}) y = Add(x, a) }}")
    for name in names:
        proto.graph.initializer.append(onnx.ModelProto.FromString(model_with(name)).graph.initializer[0])
        proto.graph.initializer[-1].name = name
    files, before = (
        {"m": proto.SerializeToString(), **dict.fromkeys(names, WEIGHTS)},
        resource.getrlimit(resource.RLIMIT_NOFILE),
    )
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 200, before[1]))
    try:
        assert result(write(tmp_path, files)) == result(tarred(files, "gz")) == [300, 600, 900]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_the_constants_of_ir_are_never_read_from_a_pointer(tmp_path):
    model = explorer.load(write(tmp_path, {"m.xml": IR.path.read_bytes(), "m.bin": LFS}))
    assert not model.infer().conflicts
    with pytest.raises(ExplorerError, match=r"m\.bin' is a git-LFS pointer"):
        model.run(IR.inputs)


@pytest.mark.parametrize("location", ["../w", "sub/../../w", "sub/../w", "..\\w", "{inside}/w", "C:\\w", "w\0"])
def test_a_location_that_is_absolute_or_goes_up_is_refused(location, tmp_path):
    files = {"model/m": model_with(location.format(inside=tmp_path / "model")), "model/w": WEIGHTS, "w": WEIGHTS}
    for source in (write(tmp_path, files) / "model" / "m", zipped(files)):
        with pytest.raises(ExplorerError, match="outside its folder, and that is refused"):
            result(source)


@pytest.mark.parametrize(("location", "link", "target"), [("w", "w", "../private/w"), ("sub/w", "sub", "../private")])
def test_a_link_out_of_the_folder_is_refused(location, link, target, tmp_path):
    write(tmp_path, {"model/m": model_with(location), "private/w": WEIGHTS})
    (tmp_path / "model" / link).symlink_to(target)
    with pytest.raises(ExplorerError, match="outside its folder"):
        result(tmp_path / "model" / "m")


def test_a_link_within_the_folder_is_followed_unless_it_leads_nowhere(tmp_path):
    write(tmp_path, {"m": model_with("w"), "store/real": WEIGHTS, "circular": model_with("loop")})
    (tmp_path / "w").symlink_to("store/real")
    (tmp_path / "loop").symlink_to("loop")
    assert result(tmp_path / "m") == [1, 2, 3]
    with pytest.raises(ExplorerError, match="loop' is missing"):
        result(tmp_path / "circular")


def test_a_checkpoint_is_held_to_the_same_rule(tmp_path):
    write(tmp_path, {"model/saved_model.pb": (SAVED.path / "saved_model.pb").read_bytes()})
    (tmp_path / "model" / "variables").symlink_to(write(tmp_path / "private", files_of(SAVED.path / "variables")))
    with pytest.raises(ExplorerError, match="outside its folder"):
        explorer.load(tmp_path / "model").run(SAVED.inputs)


@pytest.mark.parametrize("clean", [EXTERNAL, IR, SAVED], ids=str)
def test_the_layout_of_the_hugging_face_cache(clean, tmp_path):
    snapshot = tmp_path / "snapshots" / "1f2e"
    for number, (name, data) in enumerate(files_of(clean.folder).items()):
        (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        (snapshot / name).symlink_to(write(tmp_path / "blobs", {str(number): data}) / str(number))
    assert_opens_as(snapshot / clean.about["model"], clean)
    assert_opens_as(snapshot, clean)
