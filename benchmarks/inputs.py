"""Seeded inputs that look like what the models meet in use: prose, photographs, print, speech."""

import functools
import re
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pyov.cli.text import load_tokenizer

from . import models

Array = NDArray[Any]
Feed = dict[str, Array]

_CLS, _SEP = 101, 102
_SAMPLE_RATE = 16000


@functools.cache
def _words() -> list[str]:
    """English prose that every Python has: part of its language reference."""
    text = " ".join(topics[name] for name in ("objects", "execmodel", "exceptions", "types"))
    return re.findall(r"[A-Za-z]+[,.]?", text)


@functools.cache
def _tokens() -> Array:
    tokenizer, _ = load_tokenizer(models.path("tokenizer.json"), limit=1_000_000)
    return np.array(tokenizer.encode(" ".join(_words()), add_special_tokens=False).ids)


def sentences(
    rng: Generator, batch: int, length: int, *, padded: bool = False, token_types: bool = True
) -> Feed:
    """BERT's inputs. A padded batch has log-normal lengths (median 33) and one full row."""
    lengths = np.full(batch, length)
    if padded:
        lengths = rng.lognormal(np.log(33), 0.6, batch).round().clip(3, length).astype(int)
        lengths[rng.integers(batch)] = length
    ids = np.zeros((batch, length), np.int64)
    for row, count in zip(ids, lengths, strict=True):
        start = rng.integers(len(_tokens()) - length)
        row[:count] = [_CLS, *_tokens()[start : start + count - 2], _SEP]
    feed = {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64)}
    if token_types:
        feed["token_type_ids"] = np.zeros_like(ids)
    return feed


def unpadded(feed: Feed) -> list[Feed]:
    """A padded batch as one feed a sequence."""
    return [
        {name: array[row : row + 1, :count].copy() for name, array in feed.items()}
        for row, count in enumerate(feed["attention_mask"].sum(axis=1))
    ]


def photographs(rng: Generator, batch: int, height: int, width: int) -> Feed:
    """Standardised images with the 1/f spectrum of natural scenes, and a few hard edges."""
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    noise = rng.normal(size=(batch, 1, height, width))
    noise = noise + rng.normal(0, 0.4, (batch, 3, height, width))
    pixels = np.fft.irfft2(np.fft.rfft2(noise) / (frequency + 0.01), (height, width))
    pixels /= pixels.std()
    for image in pixels:
        for top, left in rng.integers((height, width), size=(5, 2)):
            image[:, top : top + height // 4, left : left + width // 3] += rng.normal(
                size=(3, 1, 1)
            )
    return {"pixel_values": np.ascontiguousarray(pixels.clip(-2.1, 2.6), np.float32)}


def printed_text(rng: Generator, batch: int, height: int, width: int) -> Feed:
    """Scans of print, scaled to [-1, 1]: one line on a strip, several on a page."""
    from PIL import Image, ImageDraw, ImageFont

    font = ImageFont.load_default(30)
    scans = np.empty((batch, 3, height, width), np.float32)
    for scan in scans:
        paper = Image.new("L", (width, height), 235)
        for top in range(4, height - 36, 56):
            start = int(rng.integers(len(_words()) - 8))
            line = " ".join(_words()[start : start + int(rng.integers(3, 8))])
            ImageDraw.Draw(paper).text((8, top), line, fill=25, font=font)
        scan[:] = (np.asarray(paper) + rng.normal(0, 3, (height, width))) / 127.5 - 1
    return {"x": scans}


def text_either_way_up(rng: Generator, batch: int, height: int, width: int) -> Feed:
    """Strips of which one shows through from the back, so that not every score is 0 or 1."""
    scans = printed_text(rng, batch, height, width)["x"]
    scans[-1] = np.minimum(scans[-1], scans[-1, :, ::-1, ::-1])
    return {"x": scans}


def _speech(rng: Generator, batch: int, samples: int) -> Array:
    """Vowel-like sound: harmonics of a wavering pitch, in syllables, over a little noise."""
    time = np.arange(samples) / _SAMPLE_RATE + rng.uniform(0, 1, (batch, 1))
    pitch = rng.uniform(100, 220, (batch, 1)) * (1 + 0.1 * np.sin(2 * np.pi * 1.5 * time))
    phase = 2 * np.pi * np.cumsum(pitch, axis=1) / _SAMPLE_RATE
    voice = sum(np.sin(k * phase) * rng.uniform(0.2, 1) / k for k in range(1, 25))
    loudness = 0.15 * (1.1 + np.sin(2 * np.pi * 4 * time))
    return np.asarray(voice * loudness + rng.normal(0, 0.003, time.shape), np.float32)


def voice_chunks(rng: Generator, batch: int, samples: int, rate: int = _SAMPLE_RATE) -> Feed:
    state = rng.normal(0, 0.3, (2, batch, 128)).astype(np.float32)
    return {"input": _speech(rng, batch, samples), "state": state, "sr": np.array(rate, np.int64)}


def waveform(rng: Generator, samples: int) -> Feed:
    sound = _speech(rng, 1, samples)
    return {"input_values": sound / sound.std()}


def spectrogram(rng: Generator) -> Feed:
    """Thirty seconds as 80 bands of log power, on Whisper's scale."""
    frames = _speech(rng, 1, 3000 * 160).reshape(3000, 160) * np.hanning(160)
    power = np.log10(np.abs(np.fft.rfft(frames)[:, :80]) ** 2 + 1e-6)
    return {"input_features": np.ascontiguousarray((power.T[None] + 4) / 4, np.float32)}


def file_bytes(rng: Generator, batch: int) -> Feed:
    """The first and last kilobyte of some of Python's own source files."""
    library = Path(sysconfig.get_path("stdlib"))
    files = [file for file in sorted(library.glob("*.py")) if file.stat().st_size > 2048]
    contents = [files[index].read_bytes() for index in rng.integers(len(files), size=batch)]
    return {"bytes": np.array([[*data[:1024], *data[-1024:]] for data in contents], np.int32)}


def features(rng: Generator, batch: int) -> Feed:
    return {"x": rng.normal(size=(batch, 32)).astype(np.float32)}
