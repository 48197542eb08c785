"""Functions that make nodes, with the signatures of `openvino.opset13`.

They only spell out OpenVINO's arguments. The library's op definitions check each node and infer
its shapes. Wherever a node is wanted, an output, an array or a number will do.
"""

from ._arithmetic import *  # noqa: F403
from ._branches import if_op as if_op
from ._generic import constant as constant
from ._generic import node as node
from ._generic import op_names as op_names
from ._generic import parameter as parameter
from ._generic import result as result
from ._layers import *  # noqa: F403
from ._loops import loop as loop
from ._loops import tensor_iterator as tensor_iterator
from ._movement import *  # noqa: F403
from ._variables import assign as assign
from ._variables import read_value as read_value
from ._vision import *  # noqa: F403
