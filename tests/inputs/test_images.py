"""An image gives the same tensor by path and as a Pillow object, and is prepared as the model's settings say."""

import dataclasses
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import onnx
import PIL.Image
import pytest

import explorer
from explorer.cli import main
from explorer.errors import InputError
from explorer.graph import Quantisation
from explorer.inputs.files.image_tensors import from_image
from explorer.inputs.files.images import as_image
from explorer.inputs.preprocessing import Preprocessing
from tests.formats.tensorflow.writing import text_of
from tests.inputs.test_inputs import received
from tests.inputs.test_media import PIXELS, image
from tests.support.models import from_text
from tests.widgets.driving import explore, replies, send, words

pytestmark = pytest.mark.filterwarnings("ignore:Input 'x' is")

DEEP = np.random.default_rng(0).integers(2**16, size=(2, 5, 3), dtype=np.uint16)
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def deep_png(pixels, *extra_chunks):
    """Pillow cannot write 16 bits in several channels."""
    height, width, channels = pixels.shape
    header = struct.pack(">2I5B", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = b"IHDR" + header, *extra_chunks, b"IDAT" + zlib.compress(rows), b"IEND"
    framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def deep_tiff(pixels, order, is_compressed=False, planar=1):
    data = pixels.astype(f"{order}u2").tobytes()
    data = zlib.compress(data) if is_compressed else data
    tags = {256: pixels.shape[1], 257: len(pixels), 258: 16, 259: 8 if is_compressed else 1, 262: 2, 273: 8, 277: 3}
    tags |= {279: len(data), 284: planar}
    entries = b"".join(struct.pack(f"{order}2HI2H", tag, 3, 1, value, 0) for tag, value in tags.items())
    head = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HI", 42, 8 + len(data))
    return head + data + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


@pytest.fixture(params=["path", "object", "loaded object"])
def given(request, tmp_path):
    def given(content):
        (path := tmp_path / "picture").write_bytes(content)
        if request.param == "path":
            return path
        request.addfinalizer((picture := PIL.Image.open(path)).close)
        if request.param == "loaded object":
            picture.load()
        return picture

    return given


@pytest.mark.parametrize(
    "content",
    [
        deep_png(DEEP),
        deep_png(np.dstack([DEEP, np.full((2, 5), 65535, np.uint16)])),
        deep_tiff(DEEP, "<"),
        deep_tiff(DEEP, ">"),
        deep_tiff(DEEP, "<", is_compressed=True),
        deep_tiff(DEEP, ">", is_compressed=True),
    ],
    ids=["RGB", "RGBA", "TIFF", "big-endian TIFF", "compressed TIFF", "compressed big-endian TIFF"],
)
def test_colours_keep_their_16_bits(content, given):
    np.testing.assert_allclose(received("double[h, w, 3]", given(content)), DEEP / 65535, 1e-12)


def test_transparency_keeps_its_16_bits(given):
    grey = deep_png(DEEP[..., :2])
    np.testing.assert_allclose(received("double[h, w, 4]", given(grey)), DEEP[..., [0, 0, 0, 1]] / 65535, 1e-12)
    keyed = received("double[h, w, 4]", given(deep_png(DEEP, b"tRNS" + DEEP[0, 1].astype(">u2").tobytes())))
    assert np.argwhere(keyed[..., 3] == 0).tolist() == [[0, 1]]


def test_16_bit_colours_in_separate_planes_are_refused(tmp_path):
    (tmp_path / "planes.tif").write_bytes(deep_tiff(DEEP, "<", planar=2))
    with pytest.raises(InputError, match="separate planes"):
        received("double[h, w, 3]", tmp_path / "planes.tif")


def test_what_was_drawn_on_an_object_counts(tmp_path):
    (tmp_path / "deep.png").write_bytes(deep_png(DEEP))
    with PIL.Image.open(tmp_path / "deep.png") as picture:
        picture.putpixel((0, 0), (1, 2, 3))
        assert received("uint8[h, w, 3]", picture)[0, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_a_photo_is_turned_upright_once(format, given):
    (exif := PIL.Image.Exif())[274] = 6
    found = received("uint8[h, w, 3]", given(image(format=format, exif=exif, compression="tiff_lzw")))
    assert found.tolist() == np.rot90(PIXELS, -1).tolist()


@pytest.mark.parametrize(("ink", "background", "expected"), [(0, "white", [0, 204, 255]), (255, "black", [255, 51, 0])])
def test_transparent_parts_get_a_background_on_which_the_rest_shows(ink, background, expected, given):
    pixels = np.uint8([[[ink] * 3 + [alpha] for alpha in (255, 51, 0)]] * 2)
    with pytest.warns(UserWarning, match=f"transparent parts on {background}"):
        assert received("uint8[h, w]", given(image(pixels))).tolist() == [expected] * 2
    assert received("uint8[h, w, 4]", given(image(pixels))).tolist() == pixels.tolist()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_transparent_colour_is_background_too(dtype, given):
    found = received("float[h, w]", given(image(np.array([[0, 7], [7, 0]], dtype), transparency=7)))
    assert found.tolist() == [[0, 1], [1, 0]]


def test_pages_are_a_batch_if_the_input_has_room(given):
    content = image(format="TIFF", save_all=True, append_images=[PIL.Image.fromarray(PIXELS + 1)])
    assert received("uint8[n, h, w, 3]", given(content)).tolist() == [PIXELS.tolist(), (PIXELS + 1).tolist()]
    with pytest.warns(UserWarning, match="Only the first of its 2 pages"):
        assert received("uint8[1, h, w, 3]", given(content)).tolist() == [PIXELS.tolist()]


def test_a_quantised_input_gets_codes():
    picture = PIL.Image.fromarray(PIXELS)
    assert received("int8[h, w, 3]", picture).tolist() == (PIXELS.astype(int) - 128).tolist()
    plain = from_text("g (int8[h, w, 3] x) => (y) { y = Identity(x) }").network.values["x"]
    target = dataclasses.replace(plain, quantisation=Quantisation(1 / 32, 5, dtype=np.dtype("int8")))
    steps = Preprocessing(mean=(0.5,), std=(0.25,), is_stated=True)
    found = from_image("Input 'x'", as_image(picture), target, steps, channels_last=True)
    assert found.tolist() == (np.rint((PIXELS / 255 - 0.5) * 4 * 32) + 5).tolist()


@pytest.fixture
def folder(tmp_path):
    text = '<ir_version: 10, opset_import: ["": 21]> g (float[n, h, w, 3] x) => (y) { y = Identity(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    (tmp_path / "photo.png").write_bytes(image())
    return tmp_path


def prepared(folder, settings):
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return explorer.load(folder / "model.onnx").run(folder / "photo.png")["y"][0]


def test_the_settings_beside_the_model_are_applied(folder):
    settings = {"image_processor_type": "CLIPImageProcessor", "size": 4, "crop_size": 4, "resample": 0}
    expected = (PIXELS.repeat(2, 0).repeat(2, 1)[:, 3:7] / 255 - MEAN) / STD
    np.testing.assert_allclose(prepared(folder, settings | {"image_mean": MEAN, "image_std": STD}), expected, 1e-6)
    with pytest.warns(UserWarning, match="other steps of NewImageProcessor are not applied"):
        prepared(folder, settings | {"image_processor_type": "NewImageProcessor"})


@pytest.mark.parametrize(
    "settings",
    [{"size": "big"}, {"size": {"edge": 3}}, {"size": 4, "resample": 9}, {"image_std": 0}, {"size": 10**6}],
    ids=str,
)
def test_bad_settings_are_refused(settings, folder):
    with pytest.raises(InputError, match=r"`size`|`resample`|`image_std`|tensor_bytes"):
        prepared(folder, settings)


def test_a_mean_and_deviation_from_python_and_the_command_line(folder):
    model, photo, expected = explorer.load(folder / "model.onnx"), folder / "photo.png", (PIXELS / 255 - MEAN) / STD
    for scale in (1, 255):
        changed = model.with_preprocessing(mean=np.multiply(MEAN, scale), std=np.multiply(STD, scale))
        np.testing.assert_allclose(changed.run(photo)["y"][0], expected, 1e-6)
    np.testing.assert_allclose(changed.fold().run(photo)["y"][0], expected, 1e-6)
    np.testing.assert_allclose(model.run(photo)["y"][0], PIXELS / 255, 1e-6)
    options = ["--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225", "--save", folder / "out.npz"]
    assert main(list(map(str, ["run", folder / "model.onnx", "--inputs", photo, *options]))) == 0
    np.testing.assert_allclose(np.load(folder / "out.npz")["y"][0], expected, 1e-6)


def test_the_inputs_tab_prepares_an_uploaded_image_again(folder):
    view = explore(explorer.load(folder / "model.onnx"))
    send(view, view._drawer, "upload", memoryview(image()), fields={"mean": "0.5"}, key="0", name="photo.png")
    np.testing.assert_allclose(view.debugger.inputs["x"][0], PIXELS / 255 - 0.5, 1e-6)
    send(view, view._drawer, "apply", fields={"mean": "0.485, 0.456, 0.406", "std": "0.25", "data 0": "your data"})
    np.testing.assert_allclose(view.debugger.inputs["x"][0], (PIXELS / 255 - MEAN) * 4, 1e-6)
    send(view, view._drawer, "apply", fields={"std": "0"})
    assert "above 0" in replies(view)
    send(view, view._drawer, "apply", fields={"mean": "", "std": ""})
    np.testing.assert_allclose(view.debugger.inputs["x"][0], PIXELS / 255, 1e-6)


def test_the_code_of_a_run_prepares_its_image_in_the_same_way(folder):
    model = explorer.load(folder / "model.onnx").with_preprocessing({"image_std": 0.25})
    code = explore(model, explorer.InputSpec(folder / "photo.png", mean=MEAN)).as_python()
    exec(code.partition("view =")[0].partition("debugger =")[0], names := {})
    assert "photo.png" in code
    np.testing.assert_allclose(names["inputs"].data(names["model"])["x"][0], (PIXELS / 255 - MEAN) * 4, 1e-6)


@pytest.mark.parametrize("form", [str, Path, PIL.Image.open, lambda path: {"x": str(path)}, lambda path: {"x": path}])
def test_a_model_that_decodes_images_is_given_the_file(form, tmp_path):
    (path := tmp_path / "photo.png").write_bytes(image())
    (tmp_path / "m.pbtxt").write_text(text_of("x = Placeholder() f[] dtype=DT_STRING \n y = DecodeJpeg(x)"))
    model = explorer.load(tmp_path / "m.pbtxt")
    for inputs in (form(path), explorer.InputSpec(form(path)).data(model)):
        assert [each.tolist() for each in model.run(inputs).values()] == [PIXELS.tolist()]


@pytest.mark.parametrize(("declared", "shape"), [("n, h, w", (1, *PIXELS.shape[:2])), ("n, 64, 64", (1, 64, 64))])
def test_an_image_gives_a_detector_its_mask(declared, shape, given):
    model = from_text(f"g (float[n, 3, h, w] x, int64[{declared}] pixel_mask) => (y) {{ y = Identity(pixel_mask) }}")
    picture = given(image())
    for inputs in (picture, {"x": picture}, explorer.InputSpec(picture).data(model)):
        np.testing.assert_array_equal(model.run(inputs)["y"], np.ones(shape, np.int64), strict=True)


def test_the_inputs_tab_states_a_conversion_once(folder):
    view = explore(explorer.load(folder / "model.onnx"), explorer.InputSpec(folder / "photo.png"))
    assert "layout NHWC" in view._banner.html
    send(view, view._drawer, "tab", key="Inputs")
    assert "layout NHWC" in words(view._drawer)
    send(view, view._drawer, "upload", memoryview(image()), fields={"mean": "0.4"}, key="0", name="other.png")
    assert (replies(view) + words(view._drawer)).count("layout NHWC") == 1
