#include "formats/einsum.h"

#include <string.h>

#include "formats/build.h"

/* Labels 0..15 are the axes under an ellipsis, aligned at the right; letters follow, in ASCII
 * order, which is the order of an implicit output. */
enum { FIRST_LETTER = MAX_RANK, LABEL_COUNT = FIRST_LETTER + 52 };

typedef struct term {
    int rank;
    uint8_t labels[MAX_RANK];
} term;

typedef struct operand {
    value *value;
    term term;
} operand;

static int position_in(const term *t, int label) {
    for (int i = 0; i < t->rank; i++)
        if (t->labels[i] == label) return i;
    return -1;
}

static void push_label(graph *g, term *t, int label) {
    if (t->rank == MAX_RANK)
        REFUSE(g, NOT_IMPLEMENTED, "a term has over %d axes", MAX_RANK);
    else
        t->labels[t->rank++] = (uint8_t)label;
}

static void push_term(graph *g, term *t, const term *more) {
    for (int i = 0; i < more->rank; i++) push_label(g, t, more->labels[i]);
}

static int letter_label(char c) {
    if (c >= 'A' && c <= 'Z') return FIRST_LETTER + (c - 'A');
    return c >= 'a' && c <= 'z' ? FIRST_LETTER + 26 + (c - 'a') : -1;
}

/* Reads up to the next comma or arrow, with `hidden` axes for an ellipsis. */
static term parse_term(graph *g, const char **text, int hidden) {
    term t = {0};
    bool ellipsis = false;
    for (; **text && **text != ',' && **text != '-'; (*text)++) {
        if (letter_label(**text) >= 0) {
            push_label(g, &t, letter_label(**text));
        } else if (!ellipsis && strncmp(*text, "...", 3) == 0) {
            for (int i = hidden; i > 0; i--) push_label(g, &t, FIRST_LETTER - i);
            ellipsis = true;
            *text += 2;
        } else {
            REFUSE(g, PARAMETER_MISMATCH, "the equation has a stray '%c'", **text);
        }
    }
    return t;
}

static term parse_operand(graph *g, const char **text, const value *x) {
    const char *start = *text;
    term t = parse_term(g, text, 0);
    if (memchr(start, '.', (size_t)(*text - start))) {
        const int hidden = known_rank(g, x) - t.rank;
        t = parse_term(g, &start, hidden);
    }
    if (x->shape.rank != UNKNOWN && x->shape.rank != t.rank)
        REFUSE(g, PARAMETER_MISMATCH, "the equation gives %d axes to an input of shape %s", t.rank,
               SHAPE_TEXT(&x->shape));
    return t;
}

static term parse_result(graph *g, const char *text, const size_t *uses) {
    int hidden = 0;
    while (hidden < FIRST_LETTER && uses[FIRST_LETTER - 1 - hidden]) hidden++;
    term t = {0};
    if (!*text) {
        for (int label = FIRST_LETTER - hidden; label < LABEL_COUNT; label++)
            if (label < FIRST_LETTER || uses[label] == 1) push_label(g, &t, label);
        return t;
    }
    if (strncmp(text, "->", 2) == 0) {
        text += 2;
        t = parse_term(g, &text, hidden);
    }
    if (*text) REFUSE(g, PARAMETER_MISMATCH, "the equation should end before '%s'", text);
    for (int i = 0; i < t.rank; i++)
        if (!uses[t.labels[i]] || position_in(&t, t.labels[i]) != i)
            REFUSE(g, PARAMETER_MISMATCH, "axis %d of the result is repeated or in no input", i);
    return t;
}

static value *axes_for(graph *g, const term *from, const term *wanted) {
    int64_t axes[MAX_RANK];
    for (int i = 0; i < wanted->rank; i++) axes[i] = position_in(from, wanted->labels[i]);
    return graph_add_ints(g, axes, (size_t)wanted->rank);
}

static value *arranged(graph *g, const operand *x, const term *order) {
    if (order->rank == x->term.rank && !memcmp(order->labels, x->term.labels, (size_t)order->rank))
        return x->value;
    return emit_binary(g, "Transpose", x->value, axes_for(g, &x->term, order));
}

static value *sizes_for(graph *g, const operand *x, const term *wanted) {
    return emit_gather(g, shape_of(g, x->value), axes_for(g, &x->term, wanted), 0);
}

/* Replaces axes `first` and `second`, which share a label, with their diagonal, as the last. */
static void take_diagonal(graph *g, operand *x, int first, int second) {
    int64_t order[MAX_RANK];
    term rest = {0};
    for (int i = 0; i < x->term.rank; i++) {
        if (i == first || i == second) continue;
        order[rest.rank] = i;
        push_label(g, &rest, x->term.labels[i]);
    }
    order[rest.rank] = first;
    order[rest.rank + 1] = second;
    value *square = emit_transpose(g, x->value, order, (size_t)x->term.rank);
    value *size = dim_of(g, square, -1);
    value *dims = CONCAT(g, 0, dims_of(g, square, 0, -2), emit_multiply(g, size, size));
    value *steps = emit_multiply(g, emit_iota(g, size), emit_with_scalar(g, "Add", size, 1));
    x->value = emit_gather(g, emit_reshape(g, square, dims), steps, -1);
    push_label(g, &rest, x->term.labels[first]);
    x->term = rest;
}

static void take_diagonals(graph *g, operand *x) {
    for (int i = 1; i < x->term.rank; i++) {
        const int first = position_in(&x->term, x->term.labels[i]);
        if (first == i) continue;
        take_diagonal(g, x, first, i);
        i = 0;
    }
}

/* Sums over the labels that neither `other` nor anything later has. */
static void sum_unneeded(graph *g, operand *x, const term *other, const size_t *later) {
    term kept = {0}, summed = {0};
    for (int i = 0; i < x->term.rank; i++) {
        const int label = x->term.labels[i];
        push_label(g, later[label] || position_in(other, label) >= 0 ? &kept : &summed, label);
    }
    if (!summed.rank) return;
    x->value = emit_reduce(g, "ReduceSum", x->value, axes_for(g, &x->term, &summed), false);
    x->term = kept;
}

/* `x` as a batch of matrices. */
static value *as_matrices(graph *g, const operand *x, const term *batch, const term *rows,
                          const term *columns) {
    term order = *batch;
    push_term(g, &order, rows);
    push_term(g, &order, columns);
    value *y = arranged(g, x, &order);
    if (rows->rank == 1 && columns->rank == 1) return y;
    return emit_reshape(g, y,
                        CONCAT(g, 0, sizes_for(g, x, batch), product_of(g, sizes_for(g, x, rows)),
                               product_of(g, sizes_for(g, x, columns))));
}

/* An axis of size 1 that is summed over broadcasts, which MatMul would not do. */
static void stretch_summed(graph *g, operand *x, const operand *other, const term *summed) {
    for (int i = 0; i < summed->rank; i++) {
        const int axis = position_in(&x->term, summed->labels[i]);
        const int other_axis = position_in(&other->term, summed->labels[i]);
        if (shape_dim(&x->value->shape, axis) != 1) continue;
        value *dims = dim_of(g, other->value, other_axis);
        for (int k = axis + 1; k < x->term.rank; k++) dims = CONCAT(g, 0, dims, int_vector(g, 1));
        x->value = emit_expand(g, x->value, dims);
    }
}

static operand contract(graph *g, operand a, operand b, const size_t *later) {
    sum_unneeded(g, &a, &b.term, later);
    sum_unneeded(g, &b, &a.term, later);
    term batch = {0}, rows = {0}, columns = {0}, summed = {0};
    for (int i = 0; i < a.term.rank; i++) {
        const int label = a.term.labels[i];
        term *shared = later[label] ? &batch : &summed;
        push_label(g, position_in(&b.term, label) < 0 ? &rows : shared, label);
    }
    for (int i = 0; i < b.term.rank; i++)
        if (position_in(&a.term, b.term.labels[i]) < 0) push_label(g, &columns, b.term.labels[i]);
    stretch_summed(g, &a, &b, &summed);
    stretch_summed(g, &b, &a, &summed);

    operand y = {.term = batch};
    push_term(g, &y.term, &rows);
    push_term(g, &y.term, &columns);
    value *left = as_matrices(g, &a, &batch, &rows, &summed);
    const bool by_rows = summed.rank && position_in(&summed, b.term.labels[b.term.rank - 1]) >= 0;
    value *right = by_rows ? as_matrices(g, &b, &batch, &columns, &summed)
                           : as_matrices(g, &b, &batch, &summed, &columns);
    y.value =
        summed.rank ? emit_matmul(g, left, right, false, by_rows) : emit_multiply(g, left, right);
    if (rows.rank != 1 || columns.rank != 1)
        y.value = emit_reshape(g, y.value,
                               CONCAT(g, 0, dims_of(g, y.value, 0, batch.rank),
                                      sizes_for(g, &a, &rows), sizes_for(g, &b, &columns)));
    return y;
}

static const char *without_spaces(graph *g, const char *text) {
    char *copy = graph_alloc(g, strlen(text) + 1, 1);
    for (char *to = copy; to && *text; text++)
        if (*text != ' ') *to++ = *text;
    return copy ? copy : "";
}

value *einsum_lower(graph *g, const char *equation, value *const *in, size_t count) {
    operand *operands = graph_alloc(g, count, sizeof *operands);
    size_t later[LABEL_COUNT] = {0}; /* the uses of each label that are still to come */
    const char *text = without_spaces(g, equation);
    for (size_t i = 0; i < count && g->status == OK; i++) {
        operands[i] = (operand){in[i], parse_operand(g, &text, in[i])};
        for (int k = 0; k < operands[i].term.rank; k++) later[operands[i].term.labels[k]]++;
        if ((*text == ',') != (i + 1 < count))
            REFUSE(g, PARAMETER_MISMATCH, "the equation '%s' is not for %zu inputs", equation,
                   count);
        text += *text == ',';
    }
    const term result = parse_result(g, text, later);
    if (!count || g->status != OK) return REFUSE(g, PARAMETER_MISMATCH, "there are no inputs");
    for (int k = 0; k < result.rank; k++) later[result.labels[k]]++;

    operand y = {0};
    for (size_t i = 0; i < count; i++) {
        for (int k = 0; k < operands[i].term.rank; k++) later[operands[i].term.labels[k]]--;
        take_diagonals(g, &operands[i]);
        y = i ? contract(g, y, operands[i], later) : operands[i];
    }
    sum_unneeded(g, &y, &result, later);
    return arranged(g, &y, &result);
}
