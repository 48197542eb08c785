#include "formats/ir/dialect.h"

#include <string.h>
#include <strings.h>

#include "graph/rewrite.h"

static bool is_op(const node *n, const char *name) { return strcmp(n->op->name, name) == 0; }

static bool resamples_differently(const node *n) {
    const bool ignores_antialias = attr_is(n, "mode", "linear_onnx") || attr_is(n, "mode", "cubic");
    return attr_bool(n, "exclude_outside") || !attr_is(n, "keep_aspect_ratio_policy", "stretch") ||
           (attr_bool(n, "antialias") && ignores_antialias);
}

static const char *next_word(const char *text) {
    text += strcspn(text, ", ");
    return text + strspn(text, ", ");
}

/* OpenVINO gives both directions the first one's activations, and none of them a parameter. */
static bool activates_differently(const node *n) {
    const size_t each = is_op(n, "LSTMSequence") ? 3 : is_op(n, "GRUSequence") ? 2 : 1;
    const char *first = attr_text(n, "activations"), *second = first;
    if (strcasestr(first, "hardsigmoid")) return true;
    if (!attr_is(n, "direction", "bidirectional")) return false;
    for (size_t i = 0; i < each; i++) second = next_word(second);
    for (; *second; first = next_word(first), second = next_word(second))
        if (strncasecmp(first, second, strcspn(second, ", ")) != 0) return true;
    return false;
}

bool dialect_is_own(const node *n) {
    if (is_op(n, "Interpolate")) return resamples_differently(n);
    return node_attr(n, "activations") && activates_differently(n);
}

static bool give_cum_sum_an_axis(rewrite *r, const node *n) {
    value *x = rewrite_get(r, n->in[0]);
    return rewrite_set(r, n->out[0], OP_WITH(r->to, n->op, n->attrs, x, graph_add_int(r->to, 0)));
}

/* How many entries the lists of a window have, or less than 1 if that is not known. */
static int window_rank(const node *n) {
    if (is_op(n, "Interpolate")) return 1; /* it extends its pads with zeros */
    if (node_attr(n, "kernel")) return (int)node_attr(n, "kernel")->count;
    if (!strstr(n->op->name, "Convolution")) return 0;
    return n->in[1]->shape.rank - (strncmp(n->op->name, "Group", 5) == 0 ? 3 : 2);
}

static bool fill_window_lists(rewrite *r, const node *n) {
    static const int64_t zeros[3], ones[3] = {1, 1, 1};
    const int rank = window_rank(n);
    if (rank < 1 || rank > (int)COUNT_OF(ones)) return false;
    size_t count = 0;
    while (n->attrs[count].name) count++;
    attr *attrs = graph_alloc(r->to, count + 1, sizeof *attrs);
    for (size_t i = 0; attrs && i < count; i++) {
        const attr *a = &n->attrs[i];
        attrs[i] = *a;
        if (a->kind == ATTR_INTS && !a->count)
            attrs[i] = (attr)A_INTS(a->name, strstr(a->name, "pad") ? zeros : ones, (size_t)rank);
    }
    rewrite_copy_with(r, n, NULL, attrs);
    return true;
}

static bool spell_out(rewrite *r, const node *n) {
    if (is_op(n, "CumSum") && n->in_count == 1) return give_cum_sum_an_axis(r, n);
    return node_attr(n, "pads_begin") && fill_window_lists(r, n);
}

ov_status_e dialect_spell_out(const graph *g, graph **out) {
    return graph_rewrite(g, spell_out, NULL, out);
}
