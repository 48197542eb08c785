"""Save a model as OpenVINO IR, or compiled, for a quicker start."""

import argparse
from pathlib import Path

from .. import Core, save_model
from ..bench.engines import Settings
from . import models, shapes
from .console import Mistake


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="an .onnx or .xml file, or hf://OWNER/REPO/FILE")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help=".xml for IR, with the weights in a .bin file beside it; .pyov for an exported model",
    )
    add("-shape", "--shape", help='new shapes for the inputs: "[1,3,224,224]" or "a[1,?],b[1,?]"')
    add("--f16", action="store_true", help="for IR: round the weights to half their size")
    add("--precision", choices=("f32", "bf16"), help="for an exported model (default: f32)")


def _check_destination(options: argparse.Namespace) -> None:
    target: Path = options.output
    if models.is_exported(target):
        if options.f16:
            raise Mistake("--f16 is for IR; for an exported model use --precision bf16")
    elif target.suffix != ".xml":
        raise Mistake(f"cannot write {target}: its name should end in .xml or .pyov")
    elif options.precision:
        raise Mistake("--precision is for exported models; for IR use --f16")
    elif target.with_suffix(".bin").exists() and not target.exists():
        weights = target.with_suffix(".bin")
        raise Mistake(f"the weights would replace {weights}; move it, or choose another name")


def main(options: argparse.Namespace) -> None:
    _check_destination(options)
    model = models.read(models.locate(options.model))
    model.reshape(shapes.to_reshape(options.shape, None, models.by_name(model.inputs)))
    if not models.is_exported(options.output):
        save_model(model, options.output, compress_to_fp16=options.f16)
        return
    settings = Settings(precision=options.precision or "f32")
    Core().compile_model(model, "CPU", settings.properties()).export_model(options.output)
