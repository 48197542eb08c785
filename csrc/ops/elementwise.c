/* The rules that all elementwise ops share. */
#include "ops/elementwise.h"

#include "base/threads.h"
#include "ops/math.h"

enum { MAX_PARTLY_KNOWN = 64 };

ov_status_e expect_type_in(const value *v, type_set types, const char *role) {
    if (type_in(v->type, types)) return OK;
    const char *expected = types == TYPE_BIT(BOOLEAN) ? "boolean"
                           : types == TYPE_BIT(F32)   ? "f32"
                           : !(types & TYPES_REAL)    ? "an integer type"
                           : !(types & TYPES_INTEGER) ? "a floating-point type"
                                                      : "a numeric type";
    return fail(PARAMETER_MISMATCH, "%s is %s, expected %s", role, type_name(v->type), expected);
}

ov_status_e expect_same_types(const node *n, size_t first, size_t last) {
    for (size_t i = first + 1; i < last; i++)
        if (n->in[i]->type != n->in[first]->type)
            return fail(PARAMETER_MISMATCH, "input %zu is %s, expected %s like input %zu", i,
                        type_name(n->in[i]->type), type_name(n->in[first]->type), first);
    return OK;
}

static bool gives_boolean(map_function f) {
    return (f >= MAP_EQUAL && f <= MAP_GREATER_EQUAL) || (f >= MAP_IS_NAN && f <= MAP_IS_INF);
}

/* On booleans, these come down to logic, in which every byte but 0 is true. */
static map_function on_booleans(map_function f) {
    switch (f) {
    case MAP_BITWISE_NOT: return MAP_LOGICAL_NOT;
    case MAP_BITWISE_AND: return MAP_LOGICAL_AND;
    case MAP_BITWISE_OR: return MAP_LOGICAL_OR;
    case MAP_BITWISE_XOR:
    case MAP_NOT_EQUAL: return MAP_LOGICAL_XOR;
    default: return f;
    }
}

static map_kernel kernel_of(const node *n) {
    const elementwise_def *def = n->op->data;
    const element_type from = n->in[def->function == MAP_SELECT]->type;
    map_kernel k = {.function = from == BOOLEAN ? on_booleans(def->function) : def->function,
                    .arity = (int)n->in_count,
                    .from = from,
                    .to = gives_boolean(def->function) ? BOOLEAN : from};
    if (def->configure) def->configure(n, &k);
    return k;
}

bool elementwise_kernel(const node *n, map_kernel *out) {
    if (n->op->prepare != elementwise_prepare) return false;
    *out = kernel_of(n);
    return type_size(out->from) && type_size(out->to);
}

/* Element `index` of a vector or scalar result, if the operands are known there. A selection looks
 * into the comparison that it follows, since booleans cannot be partly known. */
static bool known_result(const node *n, size_t index, int64_t *out) {
    map_kernel k;
    if (!elementwise_kernel(n, &k) || k.function >= MAP_FIRST_REAL || !type_is_integer(k.from))
        return false;
    int64_t x[MAP_INPUTS] = {0};
    for (size_t j = 0; j < n->in_count; j++) {
        const value *v = n->in[j];
        if (v->shape.rank > 1 || !shape_is_static(&v->shape)) return false;
        const size_t at = value_count(v) == 1 ? 0 : index;
        if (k.function == MAP_SELECT && j == (x[0] ? 2U : 1U)) continue;
        if (v->type != BOOLEAN) {
            if (!value_int_at(v, at, &x[j])) return false;
        } else if (v->data) {
            x[j] = element_get_int(BOOLEAN, v->data, at);
        } else if (!known_result(v->producer, at, &x[j])) {
            return false;
        }
    }
    *out = map_integers(&k, x);
    if (k.to == I32) *out = (int32_t)*out;
    return true;
}

static ov_status_e pass_on_known_ints(const node *n) {
    value *y = n->out[0];
    if ((y->type != I32 && y->type != I64) || y->shape.rank > 1 || !shape_is_static(&y->shape) ||
        value_count(y) > MAX_PARTLY_KNOWN)
        return OK;
    bool complete = true, any = false;
    for (size_t j = 0; j < n->in_count; j++) complete &= n->in[j]->data != NULL;
    if (complete) return OK;
    int64_t ints[MAX_PARTLY_KNOWN];
    for (size_t i = 0; i < value_count(y); i++) {
        if (known_result(n, i, &ints[i]))
            any = true;
        else
            ints[i] = NOT_KNOWN;
    }
    return any ? value_set_ints(y, ints) : OK;
}

/* Whether the inputs after the first are parameters, which leave its shape as it is. */
static bool keeps_first_shape(map_function f) { return f == MAP_RECTIFY || f >= MAP_FIRST_REAL; }

static ov_status_e check_parameter(const node *n, size_t index, const shape *s) {
    const shape *x = &n->in[0]->shape;
    bool single = s->rank != UNKNOWN, fits = true;
    for (int axis = 1; axis <= s->rank; axis++) {
        const int64_t dim = shape_dim(s, -axis), own = axis > x->rank ? 1 : shape_dim(x, -axis);
        single &= dim == 1;
        fits &= dim == 1 || dim == UNKNOWN || own == UNKNOWN || own == dim;
    }
    if (single || x->rank == UNKNOWN || (fits && s->rank <= x->rank)) return OK;
    return fail(PARAMETER_MISMATCH, "input %zu has shape %s, which does not broadcast to %s", index,
                SHAPE_TEXT(s), SHAPE_TEXT(x));
}

shape prelu_slope_shape(const node *n) {
    const shape *x = &n->in[0]->shape;
    shape slope = n->in[1]->shape;
    if (slope.rank == 1 && x->rank > 2 && slope.dims[0] == x->dims[1])
        while (slope.rank < x->rank - 1) slope.dims[slope.rank++] = 1;
    return slope;
}

static ov_status_e infer_shape(const node *n, map_function f) {
    shape *y = &n->out[0]->shape;
    *y = n->in[0]->shape;
    if (n->op == &op_prelu) {
        if (shape_dim(y, 1) == UNKNOWN && y->rank != 0 && y->rank != 1) return OK;
        const shape slope = prelu_slope_shape(n);
        return check_parameter(n, 1, &slope);
    }
    const bool strict = node_attr(n, "auto_broadcast") && attr_choice(n, "auto_broadcast") != 0;
    for (size_t j = 1; j < n->in_count; j++) {
        const shape *s = &n->in[j]->shape;
        if (strict && !shape_compatible(y, s))
            return fail(PARAMETER_MISMATCH, "input %zu has shape %s, expected %s: no broadcasting",
                        j, SHAPE_TEXT(s), SHAPE_TEXT(y));
        TRY(keeps_first_shape(f) ? check_parameter(n, j, s) : shape_broadcast(y, s, y));
    }
    return OK;
}

ov_status_e elementwise_infer(node *n) {
    const elementwise_def *def = n->op->data;
    const size_t first = def->function == MAP_SELECT;
    if (first) TRY(expect_type_in(n->in[0], TYPE_BIT(BOOLEAN), "the condition"));
    TRY(expect_type_in(n->in[first], def->types, "the input"));
    TRY(expect_same_types(n, first, n->in_count));
    if (first && !type_size(n->in[first]->type))
        return fail(NOT_IMPLEMENTED, "cannot select among elements of the packed type %s",
                    type_name(n->in[first]->type));
    n->out[0]->type = kernel_of(n).to;
    TRY(infer_shape(n, def->function));
    return pass_on_known_ints(n);
}

/* Packed types are cut where bytes are. */
enum { PACKED_PIECE = 8192 };

static void convert_packed(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const map_kernel *k = s->params;
    const size_t start = first * PACKED_PIECE;
    const size_t end = min_size(last * PACKED_PIECE, value_count(s->node->out[0]));
    k->run(k, &(map_block){.rows = 1,
                           .columns = end - start,
                           .in = {(const char *)s->in[0] + type_bytes(k->from, start)},
                           .out = (char *)s->out[0] + type_bytes(k->to, start)});
}

static ov_status_e run_packed(const step *s) {
    const size_t pieces = div_up(value_count(s->node->out[0]), PACKED_PIECE);
    parallel_for(s->threads, pieces, PACKED_PIECE, convert_packed, s);
    return OK;
}

ov_status_e elementwise_prepare_under(step *s, const shape *const *shapes) {
    const node *n = s->node;
    instruction only = {.kernel = kernel_of(n), .operands = {0, 1, 2, 3, 4}};
    if (!type_size(only.kernel.from) || !type_size(only.kernel.to)) {
        map_kernel_bind(&only.kernel);
        s->params = arena_copy(s->memory, &only.kernel, 1, sizeof only.kernel);
        s->run = run_packed;
        return s->params ? OK : fail_no_memory();
    }
    return map_program_prepare(s, &only, 1, shapes);
}

ov_status_e elementwise_prepare(step *s) { return elementwise_prepare_under(s, NULL); }
