"""The -i and --text options, as a model's inputs."""

import argparse
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..bench.engines import Array
from . import files, images, models, text
from .console import Mistake, explained


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-i",
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help=".npz, .npy, .arrow, an image or a folder of them, .txt with a text a line, or "
        "NAME=JSON; repeatable",
    )
    parser.add_argument("--text", action="append", default=[], help="a sentence; repeatable")
    images.add_options(parser)
    text.add_options(parser)


def split_name(argument: str, ports: models.Ports, kind: str) -> tuple[str | None, str]:
    """NAME=REST as a port's key and the rest. A path with an equals sign is left whole."""
    for key, port in ports.items():
        for name in (key, *port.names):
            if argument.startswith(f"{name}="):
                return key, argument[len(name) + 1 :]
    name, equals, rest = argument.partition("=")
    if not equals or Path(argument).exists() or ("/" in rest and Path(argument).parent.exists()):
        return None, argument
    return models.find(ports, name, kind), rest


def _port_for(path: Path, ports: models.Ports) -> str:
    if path.stem in ports:
        return path.stem
    return models.find(ports, None, "input", f"write -i NAME={path} with")


def _from_archive(path: Path, key: str | None, ports: models.Ports) -> Iterator[tuple[str, Array]]:
    arrays = files.read_arrays(path)
    if len(arrays) == 1 and (key or len(ports) == 1):
        yield key or next(iter(ports)), arrays.popitem()[1]
        return
    wanted = {
        name: each
        for each, port in ports.items()
        for name in {each, *port.names} & arrays.keys()
        if key in (None, each)
    }
    if not wanted:
        held, expected = ", ".join(arrays) or "nothing", key or ", ".join(ports)
        raise Mistake(f"{path} holds {held}; its arrays should be named as inputs: {expected}")
    yield from ((each, arrays[name]) for name, each in wanted.items())


def _arrays(options: argparse.Namespace, ports: models.Ports) -> Iterator[tuple[str, Array]]:
    pictures: defaultdict[str, list[Path]] = defaultdict(list)
    sentences = list(options.text)
    for argument in options.input:
        key, source = split_name(argument, ports, "input")
        path = Path(source)
        suffix = path.suffix.lower()
        if os.path.isdir(source):
            pictures[key or _port_for(path, ports)] += images.in_folder(path)
        elif suffix == ".npz":
            yield from _from_archive(path, key, ports)
        elif suffix in files.ARRAY_SUFFIXES:
            yield key or _port_for(path, ports), files.read_array(path)
        elif suffix in images.SUFFIXES:
            pictures[key or _port_for(path, ports)].append(path)
        elif suffix == ".txt":
            sentences += files.read_lines(path)
        elif key and not os.path.exists(source):  # which, unlike Path's, takes any length
            with explained(f"{source} is neither a file nor a JSON number or list"):
                array = np.array(json.loads(source))
            yield key, array
        else:
            kinds = "an .npz, .npy, .arrow, .txt or image file, or give a sentence with --text"
            raise Mistake(f"cannot use {source}: give {kinds}")
    for key, paths in pictures.items():
        if not paths:
            raise Mistake(f'there are no images in the folder for "{key}"; give another')
        yield key, images.ImageReader(key, ports[key], options).read(paths)
    if sentences:
        yield from text.TextReader(ports, options).read(sentences).items()


def gather(options: argparse.Namespace, ports: models.Ports) -> dict[str, Array]:
    """The inputs that the options give, which may not be all."""
    feed = {}
    for key, array in _arrays(options, ports):
        if key in feed:
            raise Mistake(f'input "{key}" is given twice; give it once')
        feed[key] = array
    return feed
