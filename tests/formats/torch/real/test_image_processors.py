"""Images are prepared as the image processors of transformers prepare them."""

import numpy as np
import PIL.Image
import pytest
import transformers
from matplotlib.cbook import get_sample_data

from tests.support.models import from_text

pytestmark = pytest.mark.filterwarnings("ignore")

MODEL = from_text("g (float[n, 3, h, w] x) => (y) { y = Identity(x) }")
FAMILIES = """Beit Bit Blip ChineseCLIP CLIP ConditionalDetr ConvNext DeformableDetr DeiT Detr MobileNetV1 MobileNetV2
    MobileViT Pvt RTDetr Segformer Siglip ViT"""


@pytest.mark.parametrize(
    "settings",
    [{}, {"size": 97}, {"size": 64, "crop_size": 75, "resample": 1, "do_rescale": False}],
    ids=["defaults", "one number", "padded"],
)
@pytest.mark.parametrize("family", FAMILIES.split())
def test_a_photo_gives_the_same_tensor(family, settings):
    if family == "RTDetr" and settings:  # it takes no size that is one number
        settings = settings | {"size": {"max_height": settings["size"], "max_width": 90}}
    photo = PIL.Image.open(get_sample_data("grace_hopper.jpg"))
    processor = getattr(transformers, f"{family}ImageProcessorPil").from_dict(settings)
    by_file = MODEL.with_preprocessing({"image_processor_type": f"{family}ImageProcessor", **settings})
    for picture in (photo.crop((0, 0, 333, 401)), photo.crop((0, 100, 511, 247))):
        expected = processor(picture, return_tensors="np")["pixel_values"]
        for model in (by_file, MODEL.with_preprocessing(processor)):
            np.testing.assert_allclose(model.run(picture)["y"], expected, rtol=1e-6, atol=1e-6)
