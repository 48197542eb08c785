"""How many asynchronous requests of a model run side by side."""

from ._values import Num as Num
from ._values import Property

num = Property("NUM_STREAMS")
