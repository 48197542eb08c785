/* Iterative ops, which become loops since their number of steps depends on a size. */
#include <math.h>

#include "formats/onnx/control.h"

typedef struct prefix_scan {
    value *(*combine)(graph *g, value *a, value *b);
    double neutral;
    bool reverse;
} prefix_scan;

/* Moves the elements `distance` places along the axis that `marks` has a 1 for. */
static value *shifted(graph *g, value *x, value *marks, value *distance, const prefix_scan *scan) {
    value *added = emit_multiply(g, marks, distance), *cropped = emit_unary(g, "Negative", added);
    return EMIT_WITH(g, "Pad", ATTRS(A_TEXT("pad_mode", "constant")), x,
                     scan->reverse ? cropped : added, scan->reverse ? added : cropped,
                     scalar_like(g, x, scan->neutral));
}

/* Each round doubles the stretch that an element covers. */
static void fill_prefix_scan(const loop_body *body, const void *context) {
    const prefix_scan *scan = context;
    graph *g = body->scope->g;
    value *x = body->carried[0].tensor, *distance = body->carried[1].tensor;
    value *y = scan->combine(g, x, shifted(g, x, body->given[0].tensor, distance, scan));
    body->results[1].tensor = emit_reshape(g, y, shape_of(g, x));
    body->results[2].tensor = emit_scale(g, distance, 2);
    body->results[0].tensor =
        emit_binary(g, "Less", body->results[2].tensor, body->given[1].tensor);
}

static value *scan_prefixes(call *c, value *axis, const prefix_scan *scan) {
    graph *g = c->g;
    value *x = c->in[0], *axes = axes_from(g, x, 0),
          *length = emit_gather(g, shape_of(g, x), axis, 0);
    value *marks =
        emit_convert(g, emit_binary(g, "Equal", axes, emit_gather(g, axes, axis, 0)), I64);
    if (flag_attr(c, "exclusive", false))
        x = shifted(g, x, marks, emit_with_scalar(g, "Minimum", length, 1), scan);
    item results[2];
    emit_loop(c,
              &(loop_spec){.condition = emit_with_scalar(g, "Greater", length, 1),
                           .carried = (item[]){{.tensor = x}, {.tensor = graph_add_int(g, 1)}},
                           .given = (item[]){{.tensor = marks}, {.tensor = length}},
                           .carried_count = 2,
                           .given_count = 2,
                           .fill = fill_prefix_scan,
                           .context = scan},
              results);
    return emit_reshape(g, results[0].tensor, shape_of(g, x));
}

static value *lower_cum_prod(call *c) {
    return scan_prefixes(c, as_scalar(c->g, c->in[1]),
                         &(prefix_scan){emit_multiply, 1, flag_attr(c, "reverse", false)});
}

static value *log_add_exp(graph *g, value *a, value *b) {
    value *high = emit_binary(g, "Maximum", a, b);
    value *gap = emit_subtract(g, emit_binary(g, "Minimum", a, b), high);
    value *sum = emit_add(g, high, emit_log1p(g, emit_unary(g, "Exp", gap)));
    return emit_select(g, emit_unary(g, "IsFinite", high), sum, high);
}

static value *lower_log_cum_sum_exp(call *c) {
    return scan_prefixes(c, graph_add_int(c->g, int_attr(c, "axis", 0)),
                         &(prefix_scan){log_add_exp, -INFINITY, false});
}

/* One step of Gaussian elimination on [batch, n, n]. Rows stay where they are, and each is zero
 * once it has been the pivot's; `unused` marks the others, of which those above a pivot flip the
 * sign. */
static void fill_determinant(const loop_body *body, const void *context) {
    graph *g = body->scope->g;
    value *matrix = body->carried[0].tensor, *unused = body->carried[2].tensor;
    value *column = emit_gather(g, matrix, as_vector(g, body->iteration), 2);
    value *row = first_extreme(g, emit_unary(g, "Abs", column), 1, "max");
    const attr *in_batches = context;
    value *picked =
        EMIT_WITH(g, "Gather", in_batches, matrix, emit_squeeze(g, row, 2), graph_add_int(g, 1));
    value *pivot = emit_gather(g, picked, as_vector(g, body->iteration), 2);
    value *divisor =
        emit_select(g, emit_with_scalar(g, "Equal", pivot, 0), scalar_like(g, pivot, 1), pivot);
    value *rows = append_axes(g, emit_iota(g, dim_of(g, matrix, 1)), 1);
    value *above = emit_binary(g, "LogicalAnd", unused, emit_binary(g, "Less", rows, row));
    value *signs = emit_select(g, above, scalar_like(g, pivot, -1), scalar_like(g, pivot, 1));
    value *factor =
        emit_multiply(g, pivot, emit_reduce(g, "ReduceProd", signs, int_vector(g, 1), true));
    body->results[1].tensor =
        emit_subtract(g, matrix, emit_multiply(g, emit_divide(g, column, divisor), picked));
    body->results[2].tensor = emit_multiply(g, body->carried[1].tensor, factor);
    body->results[3].tensor =
        emit_binary(g, "LogicalAnd", unused, emit_binary(g, "NotEqual", rows, row));
}

static value *lower_determinant(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *outer = dims_of(g, x, 0, -2), *batch = product_of(g, outer),
          *size = dim_of(g, x, -1);
    const item carried[] = {
        {.tensor = emit_reshape(g, x, CONCAT(g, 0, batch, size, size))},
        {.tensor = emit_expand(g, scalar_like(g, x, 1), CONCAT(g, 0, batch, INTS(g, 1, 1)))},
        {.tensor = emit_expand(g, graph_add_scalar(g, BOOLEAN, 1),
                               CONCAT(g, 0, batch, size, int_vector(g, 1)))},
    };
    item results[3];
    emit_loop(c,
              &(loop_spec){.trips = size,
                           .carried = carried,
                           .carried_count = 3,
                           .fill = fill_determinant,
                           .context = ATTRS(A_INT("batch_dims", 1))},
              results);
    return emit_reshape(g, results[1].tensor, outer);
}

/* Multiplies the rows that chose group `iteration` by its matrix. */
static void fill_grouped_matmul(const loop_body *body, const void *context) {
    enum { ROWS, WEIGHTS, GROUPS, CHOICES };
    graph *g = body->scope->g;
    const item *given = body->given;
    value *chosen =
        as_vector(g, emit_unary(g, "NonZero",
                                emit_binary(g, "Equal", given[GROUPS].tensor, body->iteration)));
    value *rows =
        emit_gather(g, given[ROWS].tensor, emit_divide(g, chosen, given[CHOICES].tensor), 0);
    value *product = emit_matmul(g, rows, emit_gather(g, given[WEIGHTS].tensor, body->iteration, 0),
                                 false, *(const bool *)context);
    body->results[1].tensor =
        EMIT(g, "ScatterUpdate", body->carried[0].tensor, chosen, product, graph_add_int(g, 0));
}

static value *lower_grouped_matmul(call *c) {
    graph *g = c->g;
    value *weights = c->in[1], *indices = emit_convert(g, c->in[2], I64),
          *groups = as_vector(g, indices);
    const bool transposed = flag_attr(c, "transB", false);
    value *width = dim_of(g, weights, transposed ? 1 : 2);
    const item zeros = {.tensor = emit_expand(g, scalar_like(g, weights, 0),
                                              CONCAT(g, 0, shape_of(g, groups), width))};
    const item given[] = {{.tensor = c->in[0]},
                          {.tensor = weights},
                          {.tensor = groups},
                          {.tensor = dim_of(g, indices, 1)}};
    item result;
    emit_loop(c,
              &(loop_spec){.trips = dim_of(g, weights, 0),
                           .carried = &zeros,
                           .given = given,
                           .carried_count = 1,
                           .given_count = 4,
                           .fill = fill_grouped_matmul,
                           .context = &transposed},
              &result);
    value *y = emit_reshape(g, result.tensor, CONCAT(g, 0, shape_of(g, indices), width));
    return c->in[3] ? emit_add(g, y, emit_gather(g, c->in[3], indices, 0)) : y;
}

const lowering iterative_lowerings[] = {
    {"CumProd", lower_cum_prod, 2, 2, NULL, IN_F32},
    {"Det", lower_determinant, 1, 1, NULL, IN_F32},
    {"GroupedMatMul", lower_grouped_matmul, 3, 4, NULL, IN_F32},
    {"LogCumSumExp", lower_log_cum_sum_exp, 1, 1, NULL, IN_F32},
    {0},
};
