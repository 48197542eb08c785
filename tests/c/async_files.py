"""The asynchronous tests read the same models as the others."""

import sys

from api_files import write

write(sys.argv[1])
