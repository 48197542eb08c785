"""Between the library's graphs and Python's nodes, in both directions."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence

from ._capi import (
    CData,
    c_names,
    c_text,
    check,
    create,
    decode,
    encode,
    fetch,
    ffi,
    lib,
    read_names,
)
from ._node import Node, in_order, new_builder
from ._ports import Output
from .errors import InvalidArgumentError
from .op import Constant, Parameter, Result


def take_graph(get: CData, source: CData) -> CData:
    return create("pyov_graph_t", get, lib.pyov_graph_free, source)


def graph_info(graph: CData) -> CData:
    return fetch("pyov_graph_info_t", lib.pyov_graph_get_info, graph)


def _ports(graph: CData) -> tuple[list[CData], list[CData]]:
    info = graph_info(graph)
    sides = (
        (lib.pyov_graph_get_input, info.input_count),
        (lib.pyov_graph_get_output, info.output_count),
    )
    inputs, outputs = (
        [fetch("pyov_port_info_t", get, graph, i) for i in range(count)] for get, count in sides
    )
    return inputs, outputs


def _value_info(value: CData) -> CData:
    return fetch("pyov_value_info_t", lib.pyov_value_get_info, value)


class Interior:
    """The nodes between a graph's parameters and its results, made only if someone looks."""

    def __init__(self, graph: CData, parameters: list[Parameter], results: list[Result]) -> None:
        self._graph = graph
        self._parameters = list(parameters)
        self.sinks: list[Node] = []
        self._results = [weakref.ref(result) for result in results]
        for parameter in parameters:
            parameter._expander = weakref.WeakMethod(self.expand)
        for result in results:
            result._expand = self.expand

    def expand(self) -> None:
        inputs, outputs = _ports(self._graph)
        indexes = (_value_info(port.value).producer_index for port in inputs)
        nodes: dict[int, Node] = dict(zip(indexes, self._parameters, strict=True))

        def source(value: CData) -> Output:
            info = _value_info(value)
            return Output(nodes[info.producer_index], info.port)

        for index in range(graph_info(self._graph).node_count):
            pointer = fetch("pyov_node_t *", lib.pyov_graph_get_node, self._graph, index)
            info = fetch("pyov_node_info_t", lib.pyov_node_get_info, pointer)
            if index in nodes or not info.live:
                continue
            op = decode(info.op.name)
            node = nodes[index] = object.__new__(Constant if op == "Constant" else Node)
            sources = [source(info.inputs[i]) for i in range(info.input_count)]
            Node.__init__(node, op, sources, decode(info.name))
            node._bind(self._graph, pointer)
            for port, value in enumerate(node._values):
                node._names[port] = read_names(_value_info(value).names)
        self.sinks = [node for node in nodes.values() if node.get_type_name() == "Assign"]
        for parameter in self._parameters:
            parameter._expander = None
        for ref, output in zip(self._results, outputs, strict=True):
            if (result := ref()) is not None:
                result._connect(source(output.value))


def read_boundary(
    graph: CData, sinks: list[Node] | None = None
) -> tuple[list[Parameter], list[Result]]:
    """Also appends the graph's Assign nodes to `sinks`, if that is given."""
    inputs, outputs = _ports(graph)
    parameters = [Parameter._from_port(graph, port) for port in inputs]
    results = [Result._from_port(graph, port) for port in outputs]
    interior = Interior(graph, parameters, results)
    if sinks is not None and graph_info(graph).sink_count:
        interior.expand()
        sinks += interior.sinks
    return parameters, results


def move_boundary(graph: CData, parameters: list[Parameter], results: list[Result]) -> None:
    """Makes nodes whose interior was never expanded describe `graph`, which has the same ports."""
    inputs, outputs = _ports(graph)
    for node, port in zip([*parameters, *results], inputs + outputs, strict=True):
        assert isinstance(node, Parameter | Result)
        node._read_port(graph, port)
    Interior(graph, parameters, results)


def read_rt_info(graph: CData) -> Iterable[tuple[list[str], str]]:
    for index in range(graph_info(graph).rt_info_count):
        entry = fetch("pyov_rt_info_t", lib.pyov_graph_get_rt_info, graph, index)
        yield read_names(entry.path), decode(entry.text)


def _copy_nodes(builder: CData, nodes: list[Node]) -> dict[Node, tuple[CData, CData]]:
    """Gives each node's copy, and the copy's outputs."""
    copies: dict[Node, tuple[CData, CData]] = {}
    for node in nodes:
        if isinstance(node, Result):
            continue
        for source in node._inputs:
            if source.index >= len(copies[source.node][1]):
                raise InvalidArgumentError(f"{node!r} reads an output that is no longer there")
        pointer = node._copy_into(builder, [copies[s.node][1][s.index] for s in node._inputs])
        info = fetch("pyov_node_info_t", lib.pyov_node_get_info, pointer)
        copies[node] = pointer, ffi.unpack(info.outputs, info.output_count)
        check(lib.pyov_builder_name_node(builder, pointer, encode(node.get_friendly_name())))
        for index, value in enumerate(copies[node][1]):
            for name in node._get_names(index):
                check(lib.pyov_builder_name_value(builder, value, encode(name)))
    return copies


def build_graph(
    name: str,
    parameters: Sequence[Parameter],
    results: Sequence[Result],
    sinks: Sequence[Node],
    rt_info: Iterable[tuple[list[str], str]],
) -> CData:
    """A graph of these nodes, which then report its types and shapes. A failure changes none."""
    nodes = in_order([*parameters, *results, *sinks])
    if len(set(parameters)) != len(parameters):
        raise InvalidArgumentError("a parameter is listed twice")
    strays = [node for node in nodes[len(parameters) :] if isinstance(node, Parameter)]
    if strays:
        raise InvalidArgumentError(f"the results depend on unlisted parameters: {strays}")
    builder = new_builder(name)
    copies = _copy_nodes(builder, nodes)
    keep: list[CData] = []
    for result in results:
        source, port = result.input_value(0), result._labels(keep)
        port.value = copies[source.node][1][source.index]
        check(lib.pyov_builder_add_output(builder, port))
    for path, text in rt_info:
        keep.append(c_text(text))
        entry = ffi.new("pyov_rt_info_t *", {"text": keep[-1], "path": c_names(path, keep)})
        check(lib.pyov_builder_set_rt_info(builder, entry))
    graph = take_graph(lib.pyov_builder_finish, builder)
    for node, (pointer, values) in copies.items():
        node._owner, node._pointer, node._values = graph, pointer, values
    for result, port in zip(results, _ports(graph)[1], strict=True):
        result._port = graph, port
    return graph
