/* Older versions of ops that are not simply a case of the newest. */
#include <string.h>
#include <strings.h>

#include "formats/build.h"
#include "formats/ir/network.h"

static void batch_norm_1(graph *g, const layer *l) {
    value *const *in = l->in; /* gamma and beta come before the data */
    layer_give(
        l, layer_add(g, l, "BatchNormInference", VALUES(in[2], in[0], in[1], in[3], in[4]), NULL));
}

static void range_1(graph *g, const layer *l) {
    layer_give(l, layer_add(g, l, "Range", l->in, 3, ATTRS(A_TYPE("output_type", l->in[0]->type))));
}

static void xor_1(graph *g, const layer *l) {
    layer_give(l, layer_add(g, l, "LogicalXor", l->in, 2, NULL));
}

static void mvn_1(graph *g, const layer *l) {
    const attr *listed = layer_attr(l, "reduction_axes");
    value *axes = listed->count
                      ? graph_add_ints(g, listed->ints, listed->count)
                      : axes_from(g, l->in[0], layer_attr(l, "across_channels")->integer ? 1 : 2);
    layer_give(l, layer_add(g, l, "MVN", VALUES(l->in[0], axes),
                            ATTRS(A_TEXT("eps_mode", "INSIDE_SQRT"))));
}

/* The result has one axis for all the batch axes. */
static void gather_nd_5(graph *g, const layer *l) {
    const int64_t batch_dims = layer_attr(l, "batch_dims")->integer;
    value *y = layer_add(g, l, "GatherND", l->in, 2, NULL)->out[0];
    if (batch_dims > 1)
        y = emit_reshape(g, y,
                         CONCAT(g, 0, product_of(g, dims_of(g, y, 0, batch_dims)),
                                dims_of(g, y, batch_dims, INT64_MAX)));
    l->out[0] = y;
}

/* OpenVINO gives zeros for an index out of range. A file that we wrote says what it wants. */
static void gather(graph *g, const layer *l) {
    layer_give(l, layer_add(g, l, "Gather", l->in, 3, l->attrs));
}

/* It is saved with a third input in every mode, which OpenVINO refuses in the newest version. */
static void broadcast_1(graph *g, const layer *l) {
    const bool mapped = strcasecmp(layer_attr(l, "mode")->text, "explicit") == 0;
    layer_give(l, layer_add(g, l, "Broadcast", l->in, mapped ? l->in_count : 2, NULL));
}

/* OpenVINO heeds `antialias` in no other mode. */
static const attr *antialias_for(const char *mode) {
    static const attr without[] = {A_BOOL("antialias", false), {0}};
    return strcasecmp(mode, "linear") == 0 ? NULL : without;
}

static void interpolate_11(graph *g, const layer *l) {
    layer_give(l, layer_add(g, l, "Interpolate", l->in, l->in_count,
                            antialias_for(layer_attr(l, "mode")->text)));
}

/* It has both sizes and scales, and an attribute says which count. */
static void interpolate_4(graph *g, const layer *l) {
    const bool by_sizes = strcasecmp(layer_attr(l, "shape_calculation_mode")->text, "sizes") == 0;
    value *in[] = {l->in[0], l->in[by_sizes ? 1 : 2], l->in_count > 3 ? l->in[3] : NULL};
    layer_give(l, layer_add(g, l, "Interpolate", in, l->in_count - 1,
                            antialias_for(layer_attr(l, "mode")->text)));
}

static void interpolate_1(graph *g, const layer *l) {
    const attr *axes = layer_attr(l, "axes");
    const char *mode = layer_attr(l, "mode")->text;
    const bool corners = layer_attr(l, "align_corners")->integer;
    if (strcasecmp(mode, "linear") == 0 && l->in[0]->shape.rank < 5) mode = "linear_onnx";
    const bool antialias = layer_attr(l, "antialias")->integer && !antialias_for(mode);
    const attr *fixed =
        ATTRS(A_TEXT("mode", mode), A_BOOL("antialias", antialias),
              A_TEXT("shape_calculation_mode", "sizes"), A_TEXT("nearest_mode", "simple"),
              A_TEXT("coordinate_transformation_mode", corners ? "align_corners" : "asymmetric"));
    value *listed = graph_add_ints(g, axes->ints, axes->count);
    layer_give(l, layer_add(g, l, "Interpolate", VALUES(l->in[0], l->in[1], listed), fixed));
}

/* What the file leaves unsaid of a variable is as its initial value has it. */
static ov_status_e build_read_value(graph *g, const layer *l) {
    element_type type = DYNAMIC;
    bounded_shape s = {.shape = l->in_count ? l->in[0]->shape : SHAPE_UNRANKED};
    if (xml_get(l->data, "variable_type")) TRY(read_type(l->data, "variable_type", &type));
    if (xml_get(l->data, "variable_shape")) TRY(read_shape(l->data, "variable_shape", &s));
    if (l->in_count && type == DYNAMIC) type = l->in[0]->type;
    if (l->in_count && s.shape.rank == UNKNOWN) TRY(shape_of_rank(l->in[0]->shape.rank, &s.shape));
    if (s.shape.rank == UNKNOWN) return fail(NOT_IMPLEMENTED, "the variable's rank is not known");
    layer_give(l, layer_add(g, l, "ReadValue", l->in, l->in_count,
                            ATTRS(A_TYPE("variable_type", type),
                                  A_INTS("variable_shape", s.shape.dims, (size_t)s.shape.rank))));
    return OK;
}

static void read_value(graph *g, const layer *l) { graph_fail(g, build_read_value(g, l)); }

const lowering ir_upgrades[] = {
    {"BatchNormInference", 1, 4, 5, 5, NULL, batch_norm_1},
    {"Broadcast", 1, 2, 2, 3, SCHEMA(A_TEXT("mode", "numpy")), broadcast_1},
    {"Gather", 8, 0, 3, 3, SCHEMA(A_BOOL("zero_outside", true)), gather},
    {"GatherND", 1, 7, 2, 2, SCHEMA(A_INT("batch_dims", 0)), gather_nd_5},
    {"Interpolate", 1, 3, 2, 2,
     SCHEMA(A_REQUIRED("axes", ATTR_INTS), A_REQUIRED("mode", ATTR_TEXT),
            A_BOOL("align_corners", true), A_BOOL("antialias", false)),
     interpolate_1},
    {"Interpolate", 4, 10, 3, 4,
     SCHEMA(A_REQUIRED("shape_calculation_mode", ATTR_TEXT), A_TEXT("mode", "nearest")),
     interpolate_4},
    {"Interpolate", 11, LATEST_OPSET, 2, 4, SCHEMA(A_TEXT("mode", "nearest")), interpolate_11},
    {"LSTMSequence", 1, 4, 0, 0, NULL, NULL},
    {"MVN", 1, 5, 1, 1, SCHEMA(A_BOOL("across_channels", false), A_INTS("reduction_axes", NULL, 0)),
     mvn_1},
    {"Range", 1, 3, 3, 3, NULL, range_1},
    {"ReadValue", 1, 0, 0, 1, NULL, read_value},
    {"Xor", 1, 0, 2, 2, NULL, xor_1},
    {0},
};
