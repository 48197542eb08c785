/* Sequences and optionals, which exist only while a model is read. */
#include "formats/onnx/control.h"

enum { LONGEST_LISTED_SPLIT = 4096 };

sequence *sequence_like(scope *s, const sequence *model, size_t part_count) {
    sequence *copy = scope_alloc(s, 1, sizeof *copy + part_count * sizeof(value *));
    if (!copy) return NULL;
    *copy = *model;
    copy->parts = (value **)(copy + 1);
    copy->part_count = part_count;
    return copy;
}

static value *total_of(graph *g, value *lengths) {
    return emit_reduce(g, "ReduceSum", lengths, int_vector(g, 0), true);
}

static value *slice_before(graph *g, value *x, value *stop) {
    return emit_slice(g, x, 0, int_vector(g, 0), stop);
}

static value *slice_from(graph *g, value *x, value *start) {
    return emit_slice(g, x, 0, start, int_vector(g, INT64_MAX));
}

/* The piece at `position` of `cut[0]`, whose pieces have the lengths in `cut[1]`. */
static value *piece_at(graph *g, value *const *cut, int64_t axis, value *position) {
    value *start = total_of(g, slice_before(g, cut[1], position));
    return emit_slice(g, cut[0], axis, start,
                      emit_add(g, start, emit_gather(g, cut[1], position, 0)));
}

/* Puts `piece` at `position` of a cut vector, or at the end for NULL; or with no piece, removes
 * what is there. */
static void splice(graph *g, value **cut, value *position, value *piece) {
    if (!position) {
        cut[0] = CONCAT(g, 0, cut[0], piece);
        cut[1] = CONCAT(g, 0, cut[1], shape_of(g, piece));
        return;
    }
    value *lengths = slice_before(g, cut[1], position), *start = total_of(g, lengths);
    value *head = slice_before(g, cut[0], start);
    if (piece) {
        head = CONCAT(g, 0, head, piece);
        lengths = CONCAT(g, 0, lengths, shape_of(g, piece));
    } else {
        start = emit_add(g, start, emit_gather(g, cut[1], position, 0));
        position = emit_with_scalar(g, "Add", position, 1);
    }
    cut[0] = CONCAT(g, 0, head, slice_from(g, cut[0], start));
    cut[1] = CONCAT(g, 0, lengths, slice_from(g, cut[1], position));
}

static void admit_rank(sequence *packed, const value *element) {
    const int rank = element->shape.rank;
    packed->mixes_ranks |= rank == UNKNOWN || (packed->rank != UNKNOWN && packed->rank != rank);
    packed->rank = packed->mixes_ranks ? UNKNOWN : rank;
}

static void splice_packed(graph *g, sequence *packed, value *position, value *element) {
    splice(g, packed->parts, position, element ? as_vector(g, element) : NULL);
    splice(g, packed->parts + 2, position, element ? shape_of(g, element) : NULL);
    if (element) admit_rank(packed, element);
}

sequence *sequence_pack(scope *s, const sequence *from) {
    graph *g = s->g;
    if (from->form == SEQUENCE_CUT)
        REFUSE(g, NOT_IMPLEMENTED,
               "a tensor that is split at run time cannot be changed or carried as a sequence");
    sequence *packed = sequence_like(s, from, PACKED_PARTS);
    if (!packed) return NULL;
    if (from->form == SEQUENCE_PACKED) {
        for (size_t i = 0; i < PACKED_PARTS; i++) packed->parts[i] = from->parts[i];
        return packed;
    }
    packed->form = SEQUENCE_PACKED;
    packed->rank = UNKNOWN;
    if (from->part_count) packed->type = from->parts[0]->type;
    value **pieces = (value **)scope_alloc(s, 1 + from->part_count, sizeof(value *));
    for (size_t i = 0; pieces && i < PACKED_PARTS; i++) {
        pieces[0] = graph_add_data(g, i ? I64 : packed->type, &SHAPE(0), NULL);
        for (size_t k = 0; k < from->part_count; k++) {
            value *piece = i < 2 ? as_vector(g, from->parts[k]) : shape_of(g, from->parts[k]);
            pieces[1 + k] = i % 2 ? shape_of(g, piece) : piece;
            admit_rank(packed, from->parts[k]);
        }
        packed->parts[i] = emit_concat(g, 0, pieces, 1 + from->part_count);
    }
    return g->status == OK ? packed : NULL;
}

static value *give(call *c, const sequence *result) {
    if (c->out_count) c->out[0].sequence = result;
    return NULL;
}

static sequence *new_list(call *c, element_type type, size_t count) {
    return sequence_like(c->scope, &(sequence){.form = SEQUENCE_LISTED, .type = type}, count);
}

/* Input 0, and a check that the others are tensors; NULL after a failure. */
static const sequence *input_sequence(call *c) {
    for (size_t i = 0; i < c->in_count; i++)
        if (!c->items[i].sequence == !i)
            REFUSE(c->g, NETWORK_NOT_READ, "expected a %s for input %zu", i ? "tensor" : "sequence",
                   i);
    return c->g->status == OK ? c->items[0].sequence : NULL;
}

static value *length_of(graph *g, const sequence *s) {
    if (s->form == SEQUENCE_LISTED) return int_vector(g, (int64_t)s->part_count);
    return shape_of(g, s->parts[1]);
}

/* A position as an i64 vector, counted from the front. The Gather fails for one that is out of
 * range. An insertion has one more place, which negative positions do not count. */
static value *from_front(graph *g, const sequence *s, value *position, bool inserts) {
    position = emit_convert(g, as_vector(g, position), I64);
    if (inserts)
        position = emit_subtract(g, position,
                                 emit_convert(g, emit_with_scalar(g, "Less", position, 0), I64));
    return emit_gather(g, emit_iota(g, emit_with_scalar(g, "Add", length_of(g, s), inserts)),
                       position, 0);
}

/* Whether the position is a constant in a listed sequence. It must be below `limit`. */
static bool listed_position(graph *g, const sequence *s, const value *position, size_t limit,
                            size_t *out) {
    int64_t at;
    if (s->form != SEQUENCE_LISTED || !value_is_constant(position) ||
        !value_int_at(position, 0, &at))
        return false;
    *out = (size_t)at + (at < 0 ? s->part_count : 0);
    if (*out >= limit)
        REFUSE(g, NETWORK_NOT_READ, "position %" PRId64 " is outside a sequence of %zu", at,
               s->part_count);
    return *out < limit;
}

static value *lower_sequence_empty(call *c) {
    return give(c, new_list(c, type_attr(c, "dtype", F32), 0));
}

static value *give_list(call *c, value *const *elements, size_t count) {
    sequence *list = new_list(c, c->in[0]->type, count);
    for (size_t i = 0; list && i < count; i++) list->parts[i] = elements[i];
    return give(c, list);
}

static value *lower_sequence_construct(call *c) { return give_list(c, c->in, c->in_count); }

static value *lower_sequence_length(call *c) {
    const sequence *s = input_sequence(c);
    return s ? as_scalar(c->g, length_of(c->g, s)) : NULL;
}

static value *shape_at(graph *g, const sequence *packed, value *position) {
    value *dims = piece_at(g, packed->parts + 2, 0, position);
    return packed->rank == UNKNOWN ? dims : emit_reshape(g, dims, int_vector(g, packed->rank));
}

static value *lower_sequence_at(call *c) {
    graph *g = c->g;
    const sequence *s = input_sequence(c);
    size_t at;
    if (s && listed_position(g, s, c->in[1], s->part_count, &at)) return s->parts[at];
    if (s && s->form == SEQUENCE_LISTED) s = sequence_pack(c->scope, s);
    if (!s) return NULL;
    if (s->form == SEQUENCE_CUT && s->drops_axis)
        return emit_gather(g, s->parts[0], as_scalar(g, c->in[1]), s->axis);
    value *position = from_front(g, s, c->in[1], false);
    if (s->form == SEQUENCE_CUT) return piece_at(g, s->parts, s->axis, position);
    return emit_reshape(g, piece_at(g, s->parts, 0, position), shape_at(g, s, position));
}

/* Inserts `element` at `position`, or with no element erases what is there. */
static value *change_sequence(call *c, value *position, value *element) {
    graph *g = c->g;
    const sequence *s = input_sequence(c);
    if (!s) return NULL;
    size_t at = s->part_count;
    const size_t places = s->part_count + (element != NULL);
    if (position ? !listed_position(g, s, position, places, &at) : s->form != SEQUENCE_LISTED) {
        sequence *packed = sequence_pack(c->scope, s);
        if (position) position = from_front(g, s, position, element != NULL);
        if (packed) splice_packed(g, packed, position, element);
        return give(c, packed);
    }
    sequence *list = sequence_like(c->scope, s, element ? places : places - 1);
    for (size_t i = 0; list && i < list->part_count; i++)
        list->parts[i] = i < at     ? s->parts[i]
                         : !element ? s->parts[i + 1]
                         : i == at  ? element
                                    : s->parts[i - 1];
    return give(c, list);
}

static value *lower_sequence_insert(call *c) { return change_sequence(c, c->in[2], c->in[1]); }

static value *lower_sequence_erase(call *c) {
    return change_sequence(c, c->in[1] ? c->in[1] : graph_add_int(c->g, -1), NULL);
}

/* Pieces of `length`, and a shorter one if anything is left. */
static value *chunk_lengths(graph *g, value *size, value *length) {
    value *count =
        emit_divide(g, emit_add(g, size, emit_with_scalar(g, "Subtract", length, 1)), length);
    value *left = emit_subtract(g, size, emit_multiply(g, emit_iota(g, count), length));
    return emit_binary(g, "Minimum", left, length);
}

static value *lower_split_to_sequence(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *split = c->in[1] ? emit_convert(g, c->in[1], I64) : graph_add_int(g, 1);
    const int64_t axis = int_attr(c, "axis", 0);
    const bool listed = known_rank(g, split) > 0;
    /* By the specification a `split` overrides keepdims. But PyTorch exports unbind with a split
     * of 1, and relies on ONNX Runtime to drop the axis. */
    int64_t length;
    const bool drops_axis = !flag_attr(c, "keepdims", true) && !listed &&
                            (!c->in[1] || value_is_constant(c->in[1])) &&
                            value_int_at(split, 0, &length) && length == 1;
    if (listed && split->shape.dims[0] > 0 && split->shape.dims[0] <= LONGEST_LISTED_SPLIT) {
        const node *n = emit(g, "VariadicSplit", VALUES(x, graph_add_int(g, axis), split), NULL);
        return give_list(c, n->out, n->out_count);
    }
    sequence *cut = sequence_like(
        c->scope,
        &(sequence){.form = SEQUENCE_CUT, .type = x->type, .axis = axis, .drops_axis = drops_axis},
        2);
    if (!cut) return NULL;
    cut->parts[0] = x;
    cut->parts[1] = listed ? split : chunk_lengths(g, dim_of(g, x, axis), split);
    return give(c, cut);
}

/* With the axes before `axis` as rows, each element is a block of columns of the result. */
static value *join_packed(graph *g, const sequence *s, int64_t axis) {
    value *first = shape_at(g, s, int_vector(g, 0)), *lengths = s->parts[1];
    value *before = slice_between(g, first, 0, 0, axis);
    value *after = slice_between(g, first, 0,
                                 axis == -1 || axis == INT64_MAX ? INT64_MAX : axis + 1, INT64_MAX);
    value *shapes = emit_reshape(g, s->parts[2], CONCAT(g, 0, length_of(g, s), shape_of(g, first)));
    value *joined = total_of(g, emit_gather(g, shapes, graph_add_int(g, axis), 1));
    value *dims = CONCAT(g, 0, before, joined, after);
    if (axis == 0) return emit_reshape(g, s->parts[0], dims);

    value *rows = emit_with_scalar(g, "Maximum", product_of(g, before), 1);
    value *widths = emit_divide(g, lengths, rows), *columns = total_of(g, widths);
    value *ends = emit_unary(g, "CumSum", widths), *zero = graph_add_int(g, 0);
    value *marks = EMIT_WITH(g, "ScatterElementsUpdate", ATTRS(A_TEXT("reduction", "sum")),
                             emit_expand(g, zero, emit_with_scalar(g, "Add", columns, 1)), ends,
                             emit_expand(g, graph_add_int(g, 1), length_of(g, s)), zero);
    value *owners = slice_before(g, emit_unary(g, "CumSum", marks), columns);
    value *starts = emit_gather(g, emit_subtract(g, ends, widths), owners, 0);
    value *top_row = emit_add(g, emit_iota(g, columns),
                              emit_multiply(g, starts, emit_with_scalar(g, "Subtract", rows, 1)));
    value *down =
        emit_multiply(g, append_axes(g, emit_iota(g, rows), 1), emit_gather(g, widths, owners, 0));
    return emit_reshape(g, emit_gather(g, s->parts[0], emit_add(g, top_row, down), 0), dims);
}

static value *join_cut(graph *g, const sequence *s, int64_t axis, bool stacks) {
    value *x = s->parts[0];
    if (stacks && s->drops_axis) return move_axis(g, x, s->axis, axis);
    if (!stacks && !s->drops_axis && known_axis(g, x, axis) == known_axis(g, x, s->axis)) return x;
    return REFUSE(g, NOT_IMPLEMENTED,
                  "a tensor that is split at run time can only be joined as it was split");
}

static value *lower_concat_from_sequence(call *c) {
    graph *g = c->g;
    const int64_t axis = need_int(c, "axis");
    const bool stacks = flag_attr(c, "new_axis", false);
    const sequence *s = input_sequence(c);
    if (!s) return NULL;
    if (s->form == SEQUENCE_CUT) return join_cut(g, s, axis, stacks);
    if (s->form == SEQUENCE_PACKED && !stacks) return join_packed(g, s, axis);
    if (s->form == SEQUENCE_PACKED) {
        value *dims = CONCAT(g, 0, length_of(g, s), shape_at(g, s, int_vector(g, 0)));
        return move_axis(g, emit_reshape(g, s->parts[0], dims), 0, axis);
    }
    sequence *list = sequence_like(c->scope, s, s->part_count);
    for (size_t i = 0; list && i < s->part_count; i++)
        list->parts[i] = stacks ? emit_unsqueeze(g, s->parts[i], axis) : s->parts[i];
    return list ? emit_concat(g, axis, list->parts, list->part_count) : NULL;
}

/* An optional is its element, or nothing. */
static value *lower_identity(call *c) {
    ignore_attr(c, "type");
    if (c->in_count && c->out_count) c->out[0] = c->items[0];
    return NULL;
}

static value *lower_optional_has_element(call *c) {
    return graph_add_scalar(c->g, BOOLEAN, c->in_count > 0);
}

const lowering sequence_lowerings[] = {
    {"ConcatFromSequence", lower_concat_from_sequence, 1, 1, NULL, TAKES_ITEMS},
    {"Identity", lower_identity, 0, 1, NULL, TAKES_ITEMS},
    {"MemcpyFromHost", lower_identity, 1, 1, NULL, TAKES_ITEMS},
    {"MemcpyToHost", lower_identity, 1, 1, NULL, TAKES_ITEMS},
    {"Optional", lower_identity, 0, 1, NULL, TAKES_ITEMS},
    {"OptionalGetElement", lower_identity, 1, 1, NULL, TAKES_ITEMS},
    {"OptionalHasElement", lower_optional_has_element, 0, 1, NULL, TAKES_ITEMS},
    {"SequenceAt", lower_sequence_at, 2, 2, NULL, TAKES_ITEMS},
    {"SequenceConstruct", lower_sequence_construct, 1, ANY_COUNT, NULL, 0},
    {"SequenceEmpty", lower_sequence_empty, 0, 0, NULL, 0},
    {"SequenceErase", lower_sequence_erase, 1, 2, NULL, TAKES_ITEMS},
    {"SequenceInsert", lower_sequence_insert, 2, 3, NULL, TAKES_ITEMS},
    {"SequenceLength", lower_sequence_length, 1, 1, NULL, TAKES_ITEMS},
    {"SplitToSequence", lower_split_to_sequence, 1, 2, NULL, 0},
    {0},
};
