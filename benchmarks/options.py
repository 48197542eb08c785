"""The options that choose rows, which the commands share."""

import argparse

from .rows import Row
from .workloads import BY_NAME, HELD_OUT, MAIN


def _row_name(name: str) -> str:
    if name not in BY_NAME:
        raise argparse.ArgumentTypeError(f"no row {name!r}; choose from {', '.join(BY_NAME)}")
    return name


def parser(
    command: str, summary: str | None, threads: str, seconds: float
) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(f"python -m {command}", description=summary)
    add = made.add_argument
    add("rows", nargs="*", type=_row_name, metavar="ROW", help=", ".join(BY_NAME))
    add("--held-out", action="store_true", help="the rows that were not tuned to")
    add("-t", "--threads", default=threads, help=f"counts, with commas (default: {threads})")
    add("-s", "--seconds", type=float, default=seconds, help=f"for a row (default: {seconds})")
    add_mode = made.add_mutually_exclusive_group().add_argument
    add_mode("--avx2", dest="mode", action="store_const", const="avx2", help="hold both to AVX2")
    add_mode("--bf16", dest="mode", action="store_const", const="bf16", help="both in bf16")
    made.set_defaults(mode="f32")
    return made


def tables(options: argparse.Namespace) -> list[list[Row]]:
    """The chosen rows, yet to be measured, for each thread count."""
    names = options.rows or [w.name for w in (HELD_OUT if options.held_out else MAIN)]
    counts = map(int, options.threads.split(","))
    return [[Row(name, threads, options.mode) for name in names] for threads in counts]
