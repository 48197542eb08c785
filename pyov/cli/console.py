"""What the commands share: mistakes, extras, option types and printing."""

import argparse
import contextlib
import importlib
import json
import math
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ..bench.table import printable, table


class Mistake(Exception):
    """Something that the user can put right. The message says how."""


@contextlib.contextmanager
def explained(context: str) -> Iterator[None]:
    """Report a failure of another library, whose exceptions are its own affair, as a mistake."""
    try:
        yield
    except (Mistake, MemoryError):
        raise
    except Exception as problem:
        reason = getattr(problem, "strerror", None) or " ".join(str(problem).split())
        raise Mistake(f"{context}: {reason}") from None


def extra(module: str, package: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise Mistake(f"{purpose} needs {package}: run `pip install {package}`") from None


def note(message: str) -> None:
    print(f"pyov: {printable(message)}", file=sys.stderr)


def count(text: str) -> int:
    """An option's type: a whole number from 1 up."""
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, got {text!r}")
    return int(text)


def positive(text: str) -> float:
    """An option's type: a finite number above 0."""
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number above 0, got {text!r}")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def _strict(item: Any) -> Any:
    """JSON has no infinities or NaN, so they become strings."""
    if isinstance(item, dict):
        return {key: _strict(value) for key, value in item.items()}
    if isinstance(item, list):
        return [_strict(value) for value in item]
    return str(item) if isinstance(item, float) and not math.isfinite(item) else item


def print_json(document: dict[str, Any]) -> None:
    try:
        text = json.dumps(document, allow_nan=False)
    except ValueError:
        text = json.dumps(_strict(document))
    print(text)


def print_facts(facts: Mapping[str, object]) -> None:
    """Names and values, in two columns."""
    first, *rest = ((name, f" {value}") for name, value in facts.items())
    print(table(first, rest))
