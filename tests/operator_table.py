"""Makes docs/operators.md from the lowering tables. Run it as a script to update the page."""

import collections
import re
from pathlib import Path

import onnx

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/operators.md"
SOURCES = ROOT / "csrc/formats/onnx"


def families():
    """Each source file's opening sentence, with the ops in its table."""
    for path in sorted(SOURCES.glob("lower_*.c")):
        source = path.read_text()
        title = re.match(r"/\* (.*?)(\. |\.\n|:|, which|, as |, and the )", source, re.DOTALL)[1]
        yield title, re.findall(r'^    \{"([\w.]+)", lower_', source, re.MULTILINE)


def listed(names):
    """Names in the default domain, and then a group for each other one."""
    domains = collections.defaultdict(list)
    for name in sorted(names):
        domain, _, op = name.rpartition(".")
        domains[domain].append(op)
    return "<br>".join(
        (f"*{domain}:* " if domain else "") + ", ".join(ops)
        for domain, ops in sorted(domains.items())
    )


def missing(supported):
    """The ops of the default domain, up to the newest opset that the reader knows."""
    newest = int(re.search(r"NEWEST_OPSET = (\d+)", (SOURCES / "lowering.h").read_text())[1])
    schemas = onnx.defs.get_all_schemas_with_history()
    names = {s.name for s in schemas if not s.domain and s.since_version <= newest}
    return names - supported


def render():
    rows = list(families())
    supported = {name for _, names in rows for name in names}
    lines = [
        "# ONNX operators",
        "",
        f"pyov reads these {len(supported)} ops. [Reading ONNX](onnx.md) gives their limits.",
        "This page is made from the source by `python tests/operator_table.py`.",
        "",
        "| Family | Ops |",
        "|---|---|",
        *(f"| {title} | {listed(names)} |" for title, names in rows),
        "",
        "## Not supported",
        "",
        f"In the default domain: {listed(missing(supported))}.",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
