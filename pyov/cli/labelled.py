"""Labelled sets: an .npz file, a CSV file of texts or image paths, or a folder for each class."""

import argparse
import csv
import io
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..bench.engines import Array
from . import files, images, models, text
from .console import Mistake, explained

_LABEL_NAMES = ("labels", "label")
Batches = Callable[[slice], dict[str, Array]]


@dataclass
class LabelledSet:
    labels: Array
    batch: Batches
    classes: int | None = None
    """How many scores the model must give, when the labels are positions in a list of names."""


def read(options: argparse.Namespace, ports: models.Ports) -> LabelledSet:
    path: Path = options.data
    names = [n.strip() for n in files.read_lines(options.classes)] if options.classes else None
    if stat.S_ISDIR(path.stat().st_mode):
        found = _from_folders(path, names, ports, options)
    elif path.suffix.lower() == ".npz":
        found = _from_arrays(path, names, ports)
    elif path.suffix.lower() in (".csv", ".tsv"):
        found = _from_table(path, names, ports, options)
    else:
        raise Mistake(f"cannot use {path}: give an .npz, .csv or .tsv file, or a folder of classes")
    if not len(found.labels):
        raise Mistake(f"{path} has no examples; see `pyov eval --help` for what it should hold")
    return found


def _is_class_number(label: str) -> bool:
    """Also as "1.0" or "1e+00", which is how a column of reals is saved."""
    try:
        return float(label).is_integer() and abs(float(label)) < 2**31
    except ValueError:
        return False


def _positions(labels: Sequence[str], names: Sequence[str] | None) -> Array:
    """Each label is one of `names`, or a class's number."""
    position = {name: index for index, name in enumerate(names or ())}
    for label in dict.fromkeys(labels):
        if label not in position:
            if not _is_class_number(label):
                advice = "add it to" if names else "list the model's classes in order, in"
                raise Mistake(f'the label "{label}" is not a class number; {advice} --classes FILE')
            position[label] = int(float(label))
    return np.array([position[label] for label in labels], np.int64)


def _from_arrays(path: Path, names: Sequence[str] | None, ports: models.Ports) -> LabelledSet:
    arrays = files.read_arrays(path)
    held = ", ".join(arrays)
    labels = next((arrays.pop(name) for name in _LABEL_NAMES if name in arrays), None)
    if len(arrays) == len(ports) == 1:
        arrays = dict(zip(ports, arrays.values(), strict=True))
    if labels is None or ports.keys() - arrays.keys():
        raise Mistake(f"{path} holds {held}; it needs labels, {', '.join(ports)}")
    if labels.ndim == 0 or labels.size != len(labels):
        raise Mistake(f"labels has shape {list(labels.shape)}; it needs one class for each example")
    for key in ports:
        if arrays[key].shape[:1] != labels.shape[:1]:
            shape = list(arrays[key].shape)
            raise Mistake(
                f'"{key}" has shape {shape}; it needs a row for each of {len(labels)} labels'
            )
    numbered = labels.ravel()
    if labels.dtype.kind not in "biu":
        numbered = _positions(numbered.astype(str).tolist(), names)
    return LabelledSet(numbered.astype(np.int64), lambda rows: {k: arrays[k][rows] for k in ports})


def _image_batches(paths: list[Path], ports: models.Ports, options: argparse.Namespace) -> Batches:
    if len(ports) != 1:
        raise Mistake(f"images fill one input, but the model has {len(ports)}; use an .npz file")
    ((key, port),) = ports.items()
    reader = images.ImageReader(key, port, options)
    return lambda rows: {key: reader.read(paths[rows])}


def _from_folders(
    root: Path, names: Sequence[str] | None, ports: models.Ports, options: argparse.Namespace
) -> LabelledSet:
    folders = sorted(f for f in root.iterdir() if f.is_dir() and images.is_visible(Path(f.name)))
    examples = [(file, folder.name) for folder in folders for file in images.in_folder(folder)]
    classes = None
    if names is None and not all(folder.name.isdecimal() for folder in folders):
        names, classes = [folder.name for folder in folders], len(folders)
    batches = _image_batches([file for file, _ in examples], ports, options)
    return LabelledSet(_positions([label for _, label in examples], names), batches, classes)


def _columns(path: Path) -> tuple[str, list[str], list[str]]:
    """Whether the table has "text" or "image", that column, and the labels."""
    content = files.read_text(path).lstrip("\n")
    delimiter = max(",;\t", key=content.partition("\n")[0].count)
    quote = None if path.suffix.lower() == ".tsv" else '"'
    csv.field_size_limit(len(content) + 1)
    lines = csv.reader(io.StringIO(content), delimiter=delimiter, quotechar=quote, strict=True)
    with explained(f"cannot read {path}"):
        rows = [(lines.line_num, row) for row in lines if "".join(row).strip()]
    header = [title.strip().lower() for title in rows[0][1]] if rows else []
    source = next((name for name in ("text", "sentence", "image") if name in header), None)
    label = next((name for name in _LABEL_NAMES if name in header), None)
    if not source or not label:
        raise Mistake(f'{path} has the columns {header}; it needs "label", and "text" or "image"')
    for line, row in rows:
        if len(row) != len(header):
            raise Mistake(f"{path}, line {line}: {len(row)} fields, but it needs {len(header)}")
    items, labels = ([row[header.index(n)].strip() for _, row in rows[1:]] for n in (source, label))
    return source, items, labels


def _from_table(
    path: Path, names: Sequence[str] | None, ports: models.Ports, options: argparse.Namespace
) -> LabelledSet:
    source, items, words = _columns(path)
    labels = _positions(words, names)
    if source == "image":
        return LabelledSet(labels, _image_batches([path.parent / i for i in items], ports, options))
    reader = text.TextReader(ports, options)
    order = sorted(range(len(items)), key=lambda row: -len(items[row]))  # so batches pad little
    return LabelledSet(labels[order], lambda rows: reader.read([items[i] for i in order[rows]]))
