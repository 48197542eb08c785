"""Finding, reading and compiling the model that a command names."""

import argparse
import glob
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from .. import CompiledModel, ConstOutput, Core, Model, PartialShape
from .console import Mistake, count, explained, extra

MODEL_HELP = "an .onnx, .xml or exported .pyov file, or hf://OWNER/REPO/FILE"
EXPORT_SUFFIXES = (".pyov", ".blob")

Ports = Mapping[str, ConstOutput]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--threads", type=count, default=0, help="default: all cores")
    parser.add_argument("--precision", choices=("f32", "bf16"), default="f32")


def locate(name: str, companion: str | None = None) -> Path:
    """A local path for `name`. From the hub come its weights too, and any `companion` near it."""
    if name.startswith(("http://", "https://")):
        raise Mistake(f"download {name} first; or for Hugging Face write hf://OWNER/REPO/FILE")
    if not name.startswith("hf://"):
        return Path(name)
    parts = re.fullmatch(r"hf://([^/]+/[^/@]+)(?:@([^/]+))?/(.+)", name)
    if not parts:
        raise Mistake(f"{name} should have the form hf://OWNER/REPO[@REVISION]/FILE")
    repo, revision, file = parts[1], parts[2], PurePosixPath(parts[3])
    wanted = [file, *(folder / companion for folder in file.parents if companion)]
    if file.suffix == ".xml":
        wanted.append(file.with_suffix(".bin"))
    patterns = [glob.escape(str(each)) for each in wanted] + [glob.escape(str(file)) + "[._]data*"]
    hub = extra("huggingface_hub", "huggingface_hub", "an hf:// address")
    with explained(f"cannot fetch {name}"):
        path = Path(hub.snapshot_download(repo, revision=revision, allow_patterns=patterns), file)
    if not path.is_file():
        raise Mistake(f"{repo} has no file {file}; see https://huggingface.co/{repo}/tree/main")
    return path


def is_exported(path: Path) -> bool:
    return path.suffix.lower() in EXPORT_SUFFIXES


def read(path: Path) -> Model:
    if is_exported(path):
        raise Mistake(f"{path} is compiled already; give the model that it was made from")
    return Core().read_model(path)


def compile_file(
    path: Path, properties: Mapping[str, Any], shapes: Mapping[str, PartialShape] | None = None
) -> CompiledModel:
    """`shapes` reshapes the inputs that it names."""
    if shapes:
        model = read(path)
        model.reshape(shapes)
        return Core().compile_model(model, "CPU", properties)
    if is_exported(path):
        return Core().import_model(path, "CPU", properties)
    return Core().compile_model(path, "CPU", properties)


def by_name(ports: Sequence[ConstOutput]) -> dict[str, ConstOutput]:
    """In order. A port with no name, or with that of an earlier one, goes by its position."""
    named: dict[str, ConstOutput] = {}
    for position, port in enumerate(ports):
        name = port.any_name if port.names else ""
        named[name if name and name not in named else str(position)] = port
    return named


def find(ports: Ports, name: str | None, kind: str, advice: str = "") -> str:
    """The key of the port that has `name` among its names, or with None of the only port."""
    if name is None and len(ports) == 1:
        return next(iter(ports))
    for key, port in ports.items():
        if name == key or name in port.names:
            return key
    problem = f"{len(ports)} {kind}s" if name is None else f'no {kind} "{name}"'
    raise Mistake(f"the model has {problem}; {advice or 'choose'} one of: {', '.join(ports)}")


def extents(port: ConstOutput) -> list[int | None] | None:
    """A port's dimensions, with None for each that is open; None if its rank is."""
    shape = port.partial_shape
    if shape.rank.is_dynamic:
        return None
    return [dimension.get_length() if dimension.is_static else None for dimension in shape]
