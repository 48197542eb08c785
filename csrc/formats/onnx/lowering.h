/* Lowering one ONNX node to OpenVINO's ops. Each lower_*.c has a table of the ops that it knows;
 * docs/operators.md is made from those tables. */
#pragma once

#include "formats/onnx/scope.h"

/* Attributes that a lowering does not read are refused outside these opsets, and in other domains,
 * since they may change what the op means. */
enum { OLDEST_OPSET = 7, NEWEST_OPSET = 29 };

/* `call.in` has at least this many entries. */
enum { PADDED_INPUTS = 16 };

typedef struct call {
    scope *scope;
    graph *g;
    const struct lowering *row;
    const onnx_node *node;
    attr_list attrs;
    int64_t opset;
    value **in;      /* NULL where absent, which the first min_inputs never are */
    size_t in_count; /* up to the last one that is present */
    item *items;     /* the inputs, for TAKES_ITEMS */
    item *out;
    size_t out_count;
} call;

enum {
    IN_F32 = 1 << 0,      /* takes several steps, so f16 and bf16 are widened around it */
    TAKES_ITEMS = 1 << 1, /* inputs may be sequences or empty optionals, for which `in` is NULL */
};

typedef struct lowering {
    const char *name; /* with its domain, unless that is the default one */
    /* Gives output 0, or NULL after setting it in `out`. */
    value *(*lower)(call *c);
    int min_inputs, max_inputs;
    const char *target; /* an op's name, for functions that serve several rows */
    unsigned flags;
} lowering;

/* Each ends with a zeroed row. */
extern const lowering elementwise_lowerings[], reduction_lowerings[], shape_lowerings[],
    indexing_lowerings[], dense_lowerings[], window_lowerings[], norm_lowerings[],
    image_lowerings[], control_lowerings[], sequence_lowerings[], recurrent_lowerings[],
    quantized_lowerings[], random_lowerings[], attention_lowerings[], fused_attention_lowerings[],
    signal_lowerings[], iterative_lowerings[], packing_lowerings[];

/* The row's target on the same inputs. */
value *lower_directly(call *c);

/* Lowers the node as the ONNX op that is the row's target, on `in` in place of its own inputs. */
value *lower_as_target(call *c, value *const *in, size_t count);

bool wants_output(const call *c, size_t index);
/* Does nothing if the node has no such output. */
void set_output(call *c, size_t index, value *v);

typedef struct int_list {
    const int64_t *items;
    size_t count;
} int_list;

/* An attribute, or NULL. One of another kind is refused. */
const onnx_attr *find_attr(call *c, const char *name, onnx_attr_kind kind);
/* The same, but a missing one is refused too. */
const onnx_attr *need_attr(call *c, const char *name, onnx_attr_kind kind);
/* For attributes that cannot change a result here. */
void ignore_attr(call *c, const char *name);
int64_t int_attr(call *c, const char *name, int64_t fallback);
int64_t need_int(call *c, const char *name);
/* A required attribute that counts something, and lies in 1..MAX_ELEMENTS; else 1. */
int64_t need_count(call *c, const char *name);
bool flag_attr(call *c, const char *name, bool fallback);
double real_attr(call *c, const char *name, double fallback);
const char *text_attr(call *c, const char *name, const char *fallback);
/* The position of a text among `choices`, as "a|b|c"; the first is the default. */
int choice_attr(call *c, const char *name, const char *choices);
/* Empty if missing. */
int_list ints_attr(call *c, const char *name);
/* An attribute that holds a TensorProto.DataType; a fallback of DYNAMIC makes it required. */
element_type type_attr(call *c, const char *name, element_type fallback);
/* An attribute as an i64 or f32 vector, or NULL. */
value *ints_as_value(call *c, const char *name);
value *reals_as_value(call *c, const char *name);
/* What later opsets take as input `index` and earlier ones as INTS: a vector, or NULL. */
value *input_or_ints(call *c, size_t index, const char *name);
/* The same, but refused if there is neither. */
value *need_input_or_ints(call *c, size_t index, const char *name);

/* Pieces that several files share. */

/* `x` itself if there is no addend. */
value *add_optional(graph *g, value *x, value *addend);
/* Convert, which for the 8-bit float types may first clamp to their range. */
value *convert_saturating(graph *g, value *x, element_type type, bool saturate);
/* The node's convolution of `x` with ONNX's `weights`, without bias. */
value *convolve(call *c, value *x, value *weights);
/* Normalises the axes from `axis` on, and applies the scale and the optional bias. */
value *layer_norm(graph *g, value *x, int64_t axis, double epsilon, value *scale, value *bias);
value *rms_norm(graph *g, value *x, int64_t axis, double epsilon, value *scale);
/* The `activation` of one of ONNX Runtime's fused ops, if it has any. */
value *fused_activation(call *c, value *x, double alpha, double beta);
value *emit_log1p(graph *g, value *x);
/* The index of the first "max" or "min" along `axis`, which is kept. */
value *first_extreme(graph *g, value *x, int64_t axis, const char *mode);

typedef struct quantized {
    value *q, *scale, *zero; /* the zero point may be NULL */
} quantized;

/* The product of the real matrices that these stand for, through integer sums. */
value *scaled_matmul(graph *g, quantized a, quantized b);
value *emit_gelu(graph *g, value *x, bool approximate);
value *emit_softmax(graph *g, const char *op, value *x, int64_t axis);
