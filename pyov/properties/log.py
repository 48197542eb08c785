"""How much goes to the log callback."""

from ._values import Level as Level
from ._values import Property

level = Property("LOG_LEVEL")
