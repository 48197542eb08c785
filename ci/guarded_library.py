"""Links the library's ordinary objects with tests/c/guard_pages.c, and prints the result's path.

With that in LD_PRELOAD, a kernel that reads or writes one byte outside a buffer crashes.
"""

import importlib
import os
import sys
from pathlib import Path

from c_tests import ROOT, link

if __name__ == "__main__":
    os.chdir(ROOT)
    sys.path.insert(0, str(ROOT))
    build = importlib.import_module("setup")
    library = Path("build/guarded/libpyov.so")
    rest = [*build.compile_library(build.OBJECTS), "-shared", *build.LINK_LIBRARY]
    link(build, library, [Path("tests/c/guard_pages.c")], rest)
    print(library.resolve())
