"""The `pyov` command. Each subcommand is a module with `configure(parser)` and `main(options)`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import OVError, __version__
from . import bench, config, convert, evaluate, info, run
from .console import Mistake, note

_COMMANDS = {
    "info": info,
    "run": run,
    "bench": bench,
    "eval": evaluate,
    "convert": convert,
    "config": config,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        note(f"{message}; see `{self.prog} --help`")
        raise SystemExit(2)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("pyov", description="Run ONNX and OpenVINO IR models on the CPU.")
    parser.add_argument("--version", action="version", version=f"pyov {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(main=module.main, parser=command)
        module.configure(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale cannot spell
    options, strays = _parser().parse_known_args(arguments)
    if strays:
        is_input = "input" in options and not strays[0].startswith("-")
        advice = "; write -i before each input" if is_input else ""
        options.parser.error(f"unrecognized arguments: {' '.join(strays)}{advice}")
    try:
        options.main(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit would flush again
        return 141
    except (Mistake, OVError) as problem:
        note(str(problem))
    except OSError as problem:
        note(f"{problem.filename}: {problem.strerror}" if problem.filename else str(problem))
    except MemoryError:
        note("out of memory; try smaller inputs")
    else:
        return 0
    return 1
