"""Images and sounds as inputs, with the layout and scaling that were used stated."""

import io
import struct
import wave

import numpy as np
import PIL.Image
import pytest
import soundfile

from explorer.errors import InputError
from tests.formats.tensorflow.writing import graph
from tests.inputs.test_inputs import received
from tests.io.packing import write

PIXELS = np.arange(2 * 5 * 3, dtype=np.uint8).reshape(2, 5, 3) * 8
STEREO = np.array([[0.5, 0], [-1, -0.5], [0.25, 0.25]])


def image(pixels=PIXELS, format="PNG", **options):
    PIL.Image.fromarray(pixels).save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def pcm(samples, width):
    whole = (samples * 2 ** (8 * width - 1)).astype("<i8") + 128 * (width == 1)
    with wave.open(stream := io.BytesIO(), "wb") as file:
        file.setparams((samples.shape[1], width, 8000, 0, "NONE", ""))
        file.writeframes(whole.reshape(-1, 1).view(np.uint8)[:, :width].tobytes())
    return stream.getvalue()


def floats(samples, encoding=3, extension=b""):
    header = struct.pack("<HHIIHH", encoding, 2, 8000, 64000, 8, 32) + extension
    chunks = {b"fmt ": header, b"LIST": b"odd", b"data": samples.astype("<f4").tobytes()}
    body = b"".join(
        name + struct.pack("<I", len(data)) + data + b"\0" * (len(data) % 2) for name, data in chunks.items()
    )
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


@pytest.fixture
def through(tmp_path):
    def through(declared, data, words):
        with pytest.warns(UserWarning, match=words):
            return received(declared, write(tmp_path, {"file": data}) / "file")

    return through


@pytest.mark.parametrize(
    ("declared", "expected", "words"),
    [
        (
            "float[b, 3, h, w]",
            PIXELS.transpose(2, 0, 1)[None] / 255,
            r"layout NCHW, RGB, scaled to \[0, 1\], with no mean",
        ),
        ("float[b, c, h, w]", PIXELS.transpose(2, 0, 1)[None] / 255, "NCHW"),
        ("uint8[b, h, w, 3]", PIXELS[None], "layout NHWC, RGB, from 0 to 255"),
        ("float[2, 5, 3]", PIXELS / 255, "layout HWC"),
        ("uint8[1, 1, 2, 5]", (PIXELS @ [0.299, 0.587, 0.114]).round()[None, None], "NCHW, grey"),
    ],
)
def test_an_image_takes_the_layout_that_the_input_declares(declared, expected, words, through):
    np.testing.assert_allclose(through(declared, image(), words), expected, 1e-6, strict=False)


@pytest.mark.parametrize("format", ["JPEG", "BMP", "GIF", "TIFF", "PPM", "WEBP"])
def test_an_image_is_resized_to_fixed_sizes(format, through):
    found = through(
        "uint8[1, 4, 6, 3]", image(np.full((2, 5, 3), [200, 100, 0], np.uint8), format), "resized from 5 × 2 to 6 × 4"
    )
    np.testing.assert_allclose(found, np.full((1, 4, 6, 3), [200, 100, 0]), atol=4)


def test_deep_pixels_are_scaled_and_a_photo_is_turned_upright(through):
    np.testing.assert_allclose(
        through("float[h, w]", image(np.uint16([[0, 13107, 65535]])), "grey"), [[0, 0.2, 1]], 1e-6
    )
    (exif := PIL.Image.Exif())[0x0112] = 6  # a quarter turn clockwise
    assert through("uint8[h, w, 3]", image(exif=exif), "HWC").tolist() == np.rot90(PIXELS, -1).tolist()


def test_tensorflow_has_its_channels_last_and_pillows_images_will_do():
    with pytest.warns(UserWarning, match="NHWC"):
        found = graph("x = Placeholder() f[-1,-1,-1,-1] \n y = Identity(x)").run(PIL.Image.fromarray(PIXELS))
    np.testing.assert_allclose(found["y:0"], PIXELS[None] / 255, 1e-6)


@pytest.mark.parametrize(
    "data",
    [
        *(pcm(STEREO, width) for width in (1, 2, 3, 4)),
        floats(STEREO),
        floats(STEREO, 0xFFFE, struct.pack("<HHI", 22, 32, 3) + bytes.fromhex("0300000000001000800000aa00389b71")),
    ],
    ids=["8 bits", "16 bits", "24 bits", "32 bits", "floats", "extensible"],
)
def test_a_sound_is_scaled_and_mixed(data, through):
    words = r"time on axis 1, 2 channels averaged to mono, scaled to \[-1, 1\], at its own 8000 Hz"
    assert through("float[batch, samples]", data, words).tolist() == [[0.25, -0.75, 0.25]]


def encoded(container, samples=STEREO, subtype="PCM_16"):
    soundfile.write(stream := io.BytesIO(), samples, 8000, subtype, format=container)
    return stream.getvalue()


@pytest.mark.parametrize("container", ["FLAC", "AIFF"])
def test_other_sound_formats_are_read(container, through):
    assert through("float[t, 2]", encoded(container), "8000 Hz").tolist() == STEREO.tolist()


@pytest.mark.parametrize(
    ("container", "subtype"), [("WAV", "PCM_16"), ("FLAC", "PCM_16"), ("AIFF", "PCM_16"), ("OGG", "VORBIS")]
)
def test_a_sound_that_is_cut_short_is_refused(container, subtype, tmp_path, through):
    data = encoded(container, np.random.default_rng(0).uniform(-0.5, 0.5, 40_000), subtype)
    assert through("float[t]", data, "mono").shape == (40_000,)
    with pytest.raises(InputError, match="truncated"):
        received("float[t]", write(tmp_path, {"cut": data[: len(data) * 2 // 3]}) / "cut")


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("float[b, 2, t]", STEREO.T[None]),
        ("float[t, 2]", STEREO),
        ("float[b, t, 1]", [[[0.25], [-0.75], [0.25]]]),
        ("int16[3]", [8192, -24576, 8192]),
    ],
)
def test_a_sound_takes_the_layout_that_the_input_declares(declared, expected, through):
    assert through(declared, pcm(STEREO, 2), "layout").tolist() == np.asarray(expected).tolist()


@pytest.mark.parametrize(
    ("declared", "data", "words"),
    [
        ("float[n]", image(), "cannot hold"),
        ("float[1, 64, 8, 8]", image(), "cannot hold"),
        ("float[1, 3, h, w]", image()[:45], "truncated image"),
        ("float[1, 80, 3000]", pcm(STEREO, 2), "spectrogram"),
        ("float[1, n]", pcm(STEREO, 2)[:-1], "truncated file"),
        ("float[1, n]", floats(STEREO, encoding=0x1234), "Save it as PCM"),
        ("float[2, n]", pcm(STEREO[:, :1], 2), "Give a stereo file"),
    ],
    ids=range(7),
)
def test_what_cannot_be_laid_out_is_refused(declared, data, words, tmp_path):
    with pytest.raises(InputError, match=words):
        received(declared, write(tmp_path, {"file": data}) / "file")


@pytest.mark.parametrize("declared", ["float[1, 784]", "float[batch, 784]", "float[batch, 1, 784]"])
def test_a_picture_is_not_squeezed_into_a_row_of_features(declared, tmp_path):
    with pytest.raises(InputError, match="cannot hold"):
        received(declared, write(tmp_path, {"file": image()}) / "file")


def test_an_mp3_is_read_unless_it_is_cut_short(tmp_path, through):
    tone = 0.5 * np.sin(np.arange(16_000) / 3)
    data = encoded("MP3", tone, "MPEG_LAYER_III")
    for tag in (b"", b"ID3\3\0\0\0\0\0\x10" + bytes(16)):
        np.testing.assert_allclose(through("float[t]", tag + data, "8000 Hz")[500:-500], tone[500:-500], atol=0.1)
    with pytest.raises(InputError, match="truncated"):
        received("float[t]", write(tmp_path, {"cut": data[: len(data) * 2 // 3]}) / "cut")
