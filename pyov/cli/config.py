"""Print what a C build needs: flags, and folders for pkg-config, CMake and the loader."""

import argparse
import contextlib
import os
import shlex
from pathlib import Path

from .. import get_include, get_library
from .console import Mistake, add_json_option, print_facts, print_json

_HELP = {
    "cflags": "compiler flags",
    "libs": "linker flags",
    "include": "the headers' folder",
    "library": "the library's path",
    "pkgconfig-dir": "for PKG_CONFIG_PATH; the package is pyov",
    "cmake-dir": "for pyov_DIR; the target is pyov::pyov",
}

# OpenVINO's library is numbered by year, minor and patch. These are 2025.1 to 2026.5.
_RELEASES = [f"{release}{patch}" for release in range(251, 266) for patch in range(3)]
_STAND_IN_NAMES = ["libpyov.so", "libopenvino_c.so", *(f"libopenvino_c.so.{r}" for r in _RELEASES)]


def configure(parser: argparse.ArgumentParser) -> None:
    for name, summary in _HELP.items():
        parser.add_argument(
            f"--{name}", dest="asked", action="append_const", const=name, help=summary
        )
    parser.add_argument(
        "--openvino-dir",
        nargs="?",
        const="",
        metavar="DIR",
        help="make and print a folder in which the library has libopenvino_c's names, "
        "for LD_LIBRARY_PATH (default: in the user's cache)",
    )
    add_json_option(parser)


def _facts(library: Path) -> dict[str, str]:
    folder = library.parent
    return {
        "cflags": shlex.quote(f"-I{get_include()}"),
        "libs": shlex.join([f"-L{folder}", f"-Wl,-rpath,{folder}", "-lpyov"]),
        "include": str(get_include()),
        "library": str(library),
        "pkgconfig-dir": str(folder / "share/pkgconfig"),
        "cmake-dir": str(folder / "share/cmake"),
    }


def _stand_in(library: Path, chosen: str) -> Path:
    """A folder of symbolic links, made on demand because a wheel cannot hold any."""
    import hashlib

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    installation = hashlib.sha256(bytes(library)).hexdigest()[:12]
    folder = Path(chosen or cache / f"pyov/openvino-{installation}").absolute()
    links = [folder / name for name in _STAND_IN_NAMES]
    for link in links:
        if os.path.lexists(link) and link.resolve() != library.resolve():
            raise Mistake(f"{link} is another library; remove it, or choose an empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    for link in links:
        with contextlib.suppress(FileExistsError):
            link.symlink_to(library)
    return folder


def main(options: argparse.Namespace) -> None:
    library = Path(get_library())
    facts = _facts(library)
    asked = {name: facts[name] for name in options.asked or ()}
    if options.openvino_dir is not None:
        asked["openvino-dir"] = str(_stand_in(library, options.openvino_dir))
    if options.json:
        print_json(asked or facts)
    elif asked:
        print(*asked.values())
    else:
        print_facts(facts)
