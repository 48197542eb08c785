"""Measure a classifier's top-k accuracy over a labelled set."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from .. import CompiledModel
from ..bench.engines import Array, Settings
from ..bench.table import table
from . import images, labelled, models, text
from .console import Mistake, add_json_option, count, print_json
from .run import infer

_DEFAULT_BATCH = 32
_BAR_WIDTH = 30


def counts(words: str) -> list[int]:
    return sorted({count(word) for word in words.split(",")})


def configure(parser: argparse.ArgumentParser) -> None:
    models.add_options(parser)
    add = parser.add_argument
    add(
        "data",
        metavar="DATA",
        type=Path,
        help='an .npz file with the inputs and "labels"; a .csv or .tsv file with the columns '
        '"label", and "text" or "image"; or a folder with a folder of images for each class',
    )
    add("-k", "--top", type=counts, metavar="K,...", help="default: 1, and 5 with over 5 classes")
    add("-b", "--batch", type=count, metavar="N", help=f"default: the model's, or {_DEFAULT_BATCH}")
    add("--output", metavar="NAME", help="the output that holds the scores")
    add("--classes", type=Path, metavar="FILE", help="the classes' names, one on each line")
    add_json_option(parser)
    images.add_options(parser)
    text.add_options(parser)


class _ProgressBar:
    """Drawn on standard error when that is a terminal, and erased at the end."""

    def __init__(self, total: int) -> None:
        self._total, self._start, self._drawn_at = total, time.monotonic(), 0.0

    def _draw(self, line: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> "_ProgressBar":
        return self

    def __exit__(self, *_: object) -> None:
        self._draw("")

    def show(self, done: int, accuracy: float) -> None:
        now = time.monotonic()
        if now - self._drawn_at > 0.1:
            bar = "#" * (_BAR_WIDTH * done // self._total)
            left = (now - self._start) * (self._total - done) / done
            self._draw(
                f"[{bar:{_BAR_WIDTH}}] {done}/{self._total}  {accuracy:.1%}  {left:.0f} s left"
            )
            self._drawn_at = now


def _scores(compiled: CompiledModel, feed: dict[str, Array], key: str, fixed: int | None) -> Array:
    """A row for each example. A short last batch is filled up if the model's size is `fixed`."""
    examples = len(next(iter(feed.values())))
    if fixed and examples < fixed:
        feed = {name: array[np.arange(fixed) % examples] for name, array in feed.items()}
    scores = infer(compiled, feed)[key]
    long_axes = sum(extent > 1 for extent in scores.shape[1:])
    if long_axes != 1 or len(scores) != (fixed or examples):
        shape = list(scores.shape)
        raise Mistake(f'"{key}" has shape {shape}; choose an --output of [examples, classes]')
    return scores.reshape(len(scores), -1)[:examples]


def _check_labels(data: labelled.LabelledSet, classes: int) -> None:
    if data.classes not in (None, classes):
        raise Mistake(
            f"there are {data.classes} folders for the model's {classes} classes; "
            "list the model's classes in order, in --classes FILE"
        )
    strays = data.labels[(data.labels < 0) | (data.labels >= classes)]
    if strays.size:
        raise Mistake(f"there is a label {strays[0]}; labels should run from 0 to {classes - 1}")


def main(options: argparse.Namespace) -> None:
    from ..ops import in_top_k

    settings = Settings(options.threads, options.precision)
    compiled = models.compile_file(models.locate(options.model), settings.properties())
    ports = models.by_name(compiled.inputs)
    key = models.find(models.by_name(compiled.outputs), options.output, "output", "give --output")
    data = labelled.read(options, ports)
    fixed = (models.extents(compiled.inputs[0]) or [None])[0]
    if fixed and options.batch not in (None, fixed):
        raise Mistake(f"the model's batch size is fixed at {fixed}; leave out --batch")
    size, total = fixed or options.batch or _DEFAULT_BATCH, len(data.labels)

    start = time.perf_counter()
    correct: dict[int, int] = {}
    with _ProgressBar(total) as progress:
        for first in range(0, total, size):
            rows = slice(first, first + size)
            scores = _scores(compiled, data.batch(rows), key, fixed)
            if not correct:
                _check_labels(data, scores.shape[1])
                correct = dict.fromkeys(options.top or ([1, 5] if scores.shape[1] > 5 else [1]), 0)
            for k in correct:
                correct[k] += int(np.count_nonzero(in_top_k(scores, data.labels[rows], k)))
            done = first + len(scores)
            progress.show(done, correct[min(correct)] / done)
    if options.json:
        top = [{"k": k, "correct": hits, "accuracy": hits / total} for k, hits in correct.items()]
        print_json({"examples": total, "seconds": time.perf_counter() - start, "top": top})
    else:
        cells = [(k, hits, total, f"{hits / total:.2%}") for k, hits in correct.items()]
        print(table(("top", "correct", "examples", "accuracy"), cells))
