"""Image files as a model's input."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import ConstOutput
from ..bench.engines import Array
from . import models
from .console import Mistake, explained, extra, note, positive

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")

# Each channel's mean and standard deviation, for pixels from 0 to 1.
_SCALES = {
    "unit": ([0.0], [1.0]),
    "signed": ([0.5], [0.5]),
    "imagenet": ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    "raw": ([0.0], [1 / 255]),
}
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def _size(text: str) -> tuple[int, int]:
    if parts := re.fullmatch(r"([1-9]\d*)(?:[x,]([1-9]\d*))?", text):
        return int(parts[1]), int(parts[2] or parts[1])
    raise argparse.ArgumentTypeError(f"expected HEIGHTxWIDTH, such as 224x224, got {text!r}")


def numbers(text: str) -> list[float]:
    return [float(word) for word in text.split(",")]


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("images").add_argument
    add("--normalize", choices=_SCALES, help="0 to 1 (default), -1 to 1, ImageNet's, or 0 to 255")
    add("--mean", type=numbers, metavar="R,G,B", help="to subtract from pixels of 0 to 1")
    add("--std", type=numbers, metavar="R,G,B", help="to divide by then")
    add("--size", type=_size, metavar="HxW", help="where the model leaves it open")
    add("--crop", type=positive, metavar="SHARE", help="of the centre, instead of stretching")
    add("--bgr", action="store_true", help="the model wants blue first")
    add("--layout", choices=("NCHW", "NHWC"), type=str.upper, help="if the shape does not tell")


def is_visible(path: Path) -> bool:
    return not any(part.startswith((".", "__MACOSX")) for part in path.parts)


def in_folder(folder: Path) -> list[Path]:
    """Those in folders within it too, sorted by path."""
    files = (file for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES)
    return sorted(file for file in files if is_visible(file.relative_to(folder)))


class ImageReader:
    """Turns image files into batches for one input."""

    def __init__(self, name: str, port: ConstOutput, options: argparse.Namespace) -> None:
        self._pillow = extra("PIL.Image", "pillow", "reading images")
        self._operations = extra("PIL.ImageOps", "pillow", "reading images")
        self._options = options
        self._channels_first, self._channels, height, width = _geometry(name, port, options.layout)
        asked = options.size or (None, None)
        self._height, self._width = asked[0] or height, asked[1] or width
        if options.crop and options.crop > 1:
            raise Mistake(f"--crop is a share of the image, at most 1; got {options.crop}")
        real = port.element_type.is_real()
        if real and not (options.normalize or options.mean or options.std):
            note("pixels are scaled from 0 to 1; --normalize chooses another scale")
        mean, std = _SCALES[options.normalize or ("unit" if real else "raw")]
        means, stds = np.array(options.mean or mean), np.array(options.std or std)
        if {len(means), len(stds)} - {1, self._channels} or not stds.all():
            raise Mistake(
                f"give 1 or {self._channels} numbers for --mean and --std, with no std of 0"
            )
        levels = (np.arange(256)[:, None] / 255 - means) / stds + np.zeros(self._channels)
        # For each channel, what its 256 levels become.
        self._levels = levels.T.astype(np.float32, order="C") if real else levels.T.round()

    def _pixels(self, path: Path) -> Array:
        with explained(f"cannot read {path}"), self._pillow.open(path) as stored:
            image = self._operations.exif_transpose(stored)
            if image.mode.startswith("I"):  # sixteen bits, which convert() would clip
                image = self._pillow.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            mode = _MODES[self._channels]
            image = self._fitted(image if image.mode == mode else image.convert(mode))
        return np.atleast_3d(np.asarray(image))

    def _fitted(self, image: Any) -> Any:
        width, height = self._width or image.width, self._height or image.height
        box = None
        if self._options.crop:
            zoom = self._options.crop * min(image.width / width, image.height / height)
            left = max(image.width - zoom * width, 0) / 2
            top = max(image.height - zoom * height, 0) / 2
            box = (left, top, image.width - left, image.height - top)
        return image.resize((width, height), self._pillow.Resampling.BILINEAR, box)

    def _values(self, path: Path) -> Array:
        pixels, order = self._pixels(path), list(range(self._channels))
        if self._options.bgr and self._channels >= 3:
            order[:3] = 2, 1, 0
        planes = [self._levels[channel].take(pixels[..., channel]) for channel in order]
        return np.stack(planes, 0 if self._channels_first else -1)

    def read(self, paths: Sequence[Path]) -> Array:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(self._options.threads or len(os.sched_getaffinity(0))) as pool:
            images = list(pool.map(self._values, paths))
        if len({image.shape for image in images}) > 1:
            raise Mistake("the images differ in size; give one for all, such as --size 224x224")
        return np.stack(images)


def _geometry(
    name: str, port: ConstOutput, layout: str | None
) -> tuple[bool, int, int | None, int | None]:
    """Whether channels come first, how many there are, and any fixed height and width."""
    dims = models.extents(port) or [None] * 4
    subject = f'input "{name}" has shape {port.partial_shape.to_string()}'
    if len(dims) != 4:
        raise Mistake(f"{subject}, but a batch of images has 4 dimensions; give it an .npy file")
    if layout is None and (dims[1] in _MODES) == (dims[3] in _MODES):
        raise Mistake(f"{subject}; say where its channels are with --layout NCHW or NHWC")
    first = layout == "NCHW" if layout else dims[1] in _MODES
    channels, height, width = dims[1:] if first else (dims[3], dims[1], dims[2])
    if (channels or 3) not in _MODES:
        raise Mistake(f"{subject}, but an image has 1, 3 or 4 channels; check --layout")
    return first, channels or 3, height, width
