"""How a model wants its images prepared, as a `preprocessor_config.json` of transformers describes it."""

from __future__ import annotations

import math
import numbers
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from explorer.errors import InputError, ModelError
from explorer.graph import Network
from explorer.io.companions import companion_settings, read_object
from explorer.io.files import DiskFile
from explorer.io.texts import parse_json

FILE_NAME = "preprocessor_config.json"
FILTERS = ("nearest", "Lanczos", "bilinear", "bicubic", "box", "Hamming")
"""Pillow's resampling filters, by their numbers."""

Settings: TypeAlias = Mapping[str, Any]
"""The entries of a `preprocessor_config.json`."""
Extent: TypeAlias = tuple[int, int]
"""A height and a width."""

_BILINEAR, _BICUBIC = 2, 3
_CONVNEXT_UNCROPPED = 384  # from this size up, ConvNeXt stretches an image and does not crop it
_KEYS = {"size", "crop_size", "image_mean", "image_std", "rescale_factor", "image_processor_type"}

# A file may leave out what its processor class has as a default. A size that is one number takes the default's form.
_SQUARE, _EDGE = {"height": 224, "width": 224}, {"shortest_edge": 224}
_HALVES = {"image_mean": 0.5, "image_std": 0.5}
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_OPENAI = {"image_mean": (0.48145466, 0.4578275, 0.40821073), "image_std": (0.26862954, 0.26130258, 0.27577711)}
_CROPPED = {"do_center_crop": True, "crop_size": 224}
_CLIP = {"size": _EDGE, "resample": _BICUBIC, **_CROPPED, **_OPENAI}
_MOBILENET = {"size": {"shortest_edge": 256}, **_CROPPED, **_HALVES}
_DETR = {"size": {"shortest_edge": 800, "longest_edge": 1333}, **_IMAGENET}
_DEFAULTS: dict[str, Settings] = {
    "beit": {"size": _SQUARE, "resample": _BICUBIC, "crop_size": 224, **_HALVES},
    "bit": _CLIP,
    "blip": {"size": {"height": 384, "width": 384}, "resample": _BICUBIC, **_OPENAI},
    "chineseclip": _CLIP,
    "clip": _CLIP,
    "conditionaldetr": _DETR,
    "convnext": {"size": {"shortest_edge": 384}, "resample": _BICUBIC, "crop_pct": 224 / 256, **_HALVES},
    "deformabledetr": _DETR,
    "deit": {"size": {"height": 256, "width": 256}, "resample": _BICUBIC, **_CROPPED, **_HALVES},
    "detr": _DETR,
    "mobilenetv1": _MOBILENET,
    "mobilenetv2": _MOBILENET,
    "mobilevit": {
        "size": _EDGE,
        "resample": _BICUBIC,
        **_CROPPED,
        "crop_size": 256,
        "do_normalize": False,
        "do_flip_channel_order": True,
    },
    "pvt": {"size": _SQUARE, "resample": _BICUBIC, **_IMAGENET},
    "rtdetr": {"size": {"height": 640, "width": 640}, "do_normalize": False, **_IMAGENET},
    "segformer": {"size": {"height": 512, "width": 512}, **_IMAGENET},
    "siglip": {"size": _SQUARE, "default_to_square": False, "resample": _BICUBIC, **_HALVES},
    "vit": {"size": _SQUARE, **_HALVES},
}
_PROCESSOR_OF_MODEL = {"resnet": "convnext", "regnet": "convnext", "swin": "vit", "dinov2": "bit"}


class Preprocessing(NamedTuple):
    """The steps, in their order: resize, crop at the centre, scale, normalise, and reverse the colours."""

    size: Mapping[str, int] | None = None
    """`height` and `width`; `max_height` and `max_width`; or `shortest_edge`, perhaps with `longest_edge`."""
    resample: int = _BILINEAR
    crop: Extent | None = None
    scale: float = 1 / 255
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    is_bgr: bool = False
    is_stated: bool = False
    """Whether the steps come from settings, and are not only the plainest choice."""
    unknown_processor: str = ""
    """The name of the processor class, if it may have steps beyond these."""

    @property
    def is_normalised(self) -> bool:
        return (self.mean, self.std) != ((0,), (1,))

    def resized(self, height: int, width: int) -> Extent:
        """The extent of an image after the first step, rounded as transformers does."""
        if not (size := self.size):
            return height, width
        if "height" in size:
            return size["height"], size["width"]
        if "max_height" in size:
            factor = min(size["max_height"] / height, size["max_width"] / width)
            return max(int(height * factor), 1), max(int(width * factor), 1)
        short, long = sorted((height, width))
        edge: float = size["shortest_edge"]
        if long / short * edge > size.get("longest_edge", math.inf):
            edge = size["longest_edge"] * short / long
        if round(edge) != short:
            short, long = max(round(edge), 1), int(edge * long / short)
        return (short, long) if height <= width else (long, short)


def preprocessing_for(network: Network, changes: Settings | None = None) -> Preprocessing:
    """The steps for a model's images. `changes` are settings that take the place of the model's."""
    try:
        settings = settings_of(network)
        return _interpreted({**settings, **(changes or {})}, _processor_name(network, settings))
    except ModelError as error:
        raise InputError(f"The settings for images cannot be read. {error}") from None


def settings_of(network: Network) -> Settings:
    """The settings that were given for the model, or else those beside its file."""
    if network.preprocessing is not None:
        return network.preprocessing
    found = companion_settings(network.file, FILE_NAME)
    return {} if _KEYS.isdisjoint(found) else found


def stated_settings(network: Network, source: Any, mean: Any, std: Any) -> Settings:
    """Checks the arguments of `Model.with_preprocessing`, and returns the settings that they stand for."""
    try:
        settings = {**(settings_of(network) if source is None else _opened(source)), **normalisation(mean, std)}
    except ModelError as error:
        raise InputError(f"The settings for images cannot be read. {error}") from None
    _interpreted(settings, _processor_name(network, settings))
    return settings


def normalisation(mean: Any, std: Any) -> Settings:
    """The settings for a mean and a deviation, either of which may be None. Above 1, they are for 0 to 255."""
    given = {"image_mean": channel_values(mean, "mean"), "image_std": channel_values(std, "std", is_divisor=True)}
    if not (given := {key: values for key, values in given.items() if values}):
        return {}
    if max(max(values or ()) for values in given.values()) > 1:
        return {"do_normalize": True, "do_rescale": False, "image_mean": 0, "image_std": 1, **given}
    return {"do_normalize": True, "do_rescale": True, "rescale_factor": 1 / 255, **given}


def channel_values(given: Any, option: str, *, is_divisor: bool = False) -> tuple[float, ...] | None:
    """One number for all channels, or one for each. They may be text, such as "0.485, 0.456, 0.406"."""
    if given is None:
        return None
    try:
        items = re.findall(r"[^\s,;()\[\]]+", given) if isinstance(given, str) else np.ravel(given).tolist()
        values = tuple(map(float, items))
    except (TypeError, ValueError):
        values = ()
    if len(values) not in (1, 3, 4) or not all(math.isfinite(each) and (each > 0 or not is_divisor) for each in values):
        raise InputError(
            f"`{option}` is one number{' above 0' * is_divisor}, or one for each channel such as "
            f"0.485, 0.456, 0.406, not {given!r:.80}."
        )
    return values


def _opened(source: Any) -> Settings:
    source = getattr(source, "image_processor", source)  # a processor of both text and images
    if isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(os.fsdecode(source)))
        if not (file := DiskFile(path / FILE_NAME if os.path.isdir(path) else path)).exists():
            raise InputError(file.absence())
        source = read_object(file)
    elif hasattr(source, "to_json_string"):
        source = parse_json(source.to_json_string().encode(), "The image processor")
    if not isinstance(source, Mapping) or (source and _KEYS.isdisjoint(source)):
        raise InputError(
            f"{source!r:.80} says nothing about images.",
            advice=f"Give a {FILE_NAME}, its folder, a dict of its entries, or an image processor of transformers.",
        )
    return source


def _processor_name(network: Network, settings: Settings) -> str:
    """The class that the settings name. Old files name none, and then the type of the model decides."""
    if name := settings.get("image_processor_type") or settings.get("feature_extractor_type"):
        return str(name)
    model_type = str(companion_settings(network.file, "config.json").get("model_type")) if "size" in settings else ""
    name = _PROCESSOR_OF_MODEL.get(model_type, model_type.replace("_", ""))
    return name if name in _DEFAULTS else ""


def _interpreted(stated: Settings, processor: str) -> Preprocessing:
    family = re.sub(r"(ImageProcessor|FeatureExtractor).*", "", processor).lower()
    defaults = _DEFAULTS.get(family, {})
    settings = {**defaults, **{key: entry for key, entry in stated.items() if entry is not None}}
    size = crop = None
    if "crop_size" in settings and settings.get("do_center_crop", not defaults):
        box = _size(settings["crop_size"], "crop_size", is_edge=False)
        crop = box["height"], box["width"]
    if "size" in settings and settings.get("do_resize", True):
        is_edge = "shortest_edge" in defaults["size"] if defaults else crop is not None
        size = _size(settings["size"], "size", is_edge=not settings.get("default_to_square", not is_edge))
        if "longest_edge" in defaults.get("size", ()) and not isinstance(settings["size"], Mapping):
            size["longest_edge"] = int(_positive(settings.get("max_size", 1333), "max_size"))
        if family == "convnext" and (edge := size.get("shortest_edge")):
            if edge < _CONVNEXT_UNCROPPED:
                size, crop = {"shortest_edge": int(edge / _positive(settings["crop_pct"], "crop_pct"))}, (edge, edge)
            else:
                size = {"height": edge, "width": edge}
    if (resample := settings.get("resample", _BILINEAR)) not in range(len(FILTERS)):
        raise InputError(f"`resample` is the number of a Pillow filter, from 0 to 5, not {resample!r:.80}.")
    is_normalised = settings.get("do_normalize", True)
    scale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
    return Preprocessing(
        size,
        int(resample),
        crop,
        _positive(scale, "rescale_factor"),
        (is_normalised and channel_values(settings.get("image_mean"), "image_mean")) or (0.0,),
        (is_normalised and channel_values(settings.get("image_std"), "image_std", is_divisor=True)) or (1.0,),
        is_bgr=bool(settings.get("do_flip_channel_order")),
        is_stated=bool(stated),
        unknown_processor="" if defaults else processor,
    )


def _size(given: Any, key: str, *, is_edge: bool) -> dict[str, int]:
    """A size in the form of `Preprocessing.size`. `is_edge` says whether one number is the shortest edge."""
    if isinstance(given, Mapping):
        size = {name: number for name, number in given.items() if number is not None}
    elif isinstance(given, list | tuple) and len(given) == 2:
        size = {"height": given[0], "width": given[1]}
    else:
        size = dict.fromkeys(_EDGE if is_edge else _SQUARE, given)
    others = [{"shortest_edge"}, {"shortest_edge", "longest_edge"}, {"max_height", "max_width"}]
    if set(size) not in [set(_SQUARE), *(others if key == "size" else ())]:
        raise InputError(f"`{key}` is {given!r:.80}, which is not a known form. Give a height and a width.")
    return {name: math.ceil(_positive(number, key)) for name, number in size.items()}


def _positive(given: Any, key: str) -> float:
    if not isinstance(given, numbers.Real) or not 0 < float(given) < 2**31:
        raise InputError(f"`{key}` in the settings for images must be a number above 0, not {given!r:.80}.")
    return float(given)
