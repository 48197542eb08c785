#include "ops/window_geometry.h"

/* Bounds every attribute, so that sums and products of two of them cannot overflow. */
static const int64_t MAX_SETTING = (int64_t)1 << 30;

typedef enum { PAD_EXPLICIT, PAD_SAME_UPPER, PAD_SAME_LOWER, PAD_VALID } pad_rule;
typedef enum { ROUND_FLOOR, ROUND_CEIL, ROUND_CEIL_TORCH } rounding_rule;

static pad_rule pad_rule_of(const node *n) {
    static const pad_rule rules[] = {PAD_EXPLICIT, PAD_SAME_UPPER, PAD_SAME_LOWER,
                                     PAD_VALID,    PAD_EXPLICIT,   PAD_SAME_UPPER};
    return rules[attr_choice(n, "auto_pad")];
}

/* Reads a list attribute's entry for one axis. `*out` holds the default. */
static ov_status_e read_setting(const node *n, const char *name, int rank, int axis, int64_t least,
                                int64_t *out) {
    const attr *list = node_attr(n, name);
    if (list->count == 0) return OK;
    if (list->count != (size_t)rank)
        return fail(GENERAL_ERROR, "%s has %zu entries, expected %d", name, list->count, rank);
    if (list->ints[axis] < least || list->ints[axis] > MAX_SETTING)
        return fail(GENERAL_ERROR, "%s holds %" PRId64 ", expected %" PRId64 " to %" PRId64, name,
                    list->ints[axis], least, MAX_SETTING);
    *out = list->ints[axis];
    return OK;
}

static void split_padding(window_axis *a, int64_t total, bool more_at_end) {
    if (total < 0) total = 0;
    a->pad_begin = more_at_end ? total / 2 : total - total / 2;
    a->pad_end = total - a->pad_begin;
}

static bool is_same(pad_rule rule) { return rule == PAD_SAME_UPPER || rule == PAD_SAME_LOWER; }

static ov_status_e resolve_forward(window_axis *a, pad_rule rule, rounding_rule rounding) {
    if (a->in == UNKNOWN) return OK;
    if (is_same(rule)) {
        a->out = (a->in + a->stride - 1) / a->stride;
        if (a->kernel != UNKNOWN)
            split_padding(a, (a->out - 1) * a->stride + window_extent(a) - a->in,
                          rule == PAD_SAME_UPPER);
        return OK;
    }
    if (a->kernel == UNKNOWN) return OK;
    const int64_t padded = a->in + a->pad_begin + a->pad_end;
    const int64_t slack = padded - window_extent(a) + (rounding == ROUND_FLOOR ? 0 : a->stride - 1);
    if (slack < 0)
        return fail(GENERAL_ERROR,
                    "the window spans %" PRId64 " elements, but the padded input has only %" PRId64,
                    window_extent(a), padded);
    a->out = slack / a->stride + 1;
    if (rounding == ROUND_CEIL_TORCH && window_start(a, a->out - 1) >= a->in) a->out--;

    return OK;
}

static ov_status_e resolve_transposed(window_axis *a, pad_rule rule, int64_t extra, bool has_out) {
    if (a->in == UNKNOWN || a->kernel == UNKNOWN) return OK;
    int64_t full;
    if (!checked_mul(a->in - 1, a->stride, &full) || full > MAX_ELEMENTS)
        return fail(GENERAL_ERROR, "a length of %" PRId64 " is too much for a stride of %" PRId64,
                    a->in, a->stride);
    full += window_extent(a) + extra;
    if (has_out) {
        /* The odd element is on the other side than in a convolution. */
        if (is_same(rule) && a->out != UNKNOWN)
            split_padding(a, full - a->out, rule == PAD_SAME_LOWER);
        return OK;
    }
    a->out = full - a->pad_begin - a->pad_end;
    if (a->out < 0)
        return fail(GENERAL_ERROR, "the padding removes %" PRId64 " of %" PRId64 " elements",
                    a->pad_begin + a->pad_end, full);
    return OK;
}

static ov_status_e resolve_axis(const node *n, const window_sizes *sizes, int axis,
                                window_axis *a) {
    const int rank = sizes->rank;
    const bool is_pool = node_attr(n, "rounding_type") != NULL;
    a->in = sizes->in ? sizes->in[axis] : UNKNOWN;
    a->out = sizes->out ? sizes->out[axis] : UNKNOWN;
    a->kernel = sizes->kernel[axis];
    if ((a->kernel < 1 || a->kernel > MAX_SETTING) && (is_pool || a->kernel != UNKNOWN))
        return fail(GENERAL_ERROR, "the kernel has a length of %" PRId64 ", expected 1 to %" PRId64,
                    a->kernel, MAX_SETTING);
    TRY(read_setting(n, "strides", rank, axis, 1, &a->stride));
    TRY(read_setting(n, "dilations", rank, axis, 1, &a->dilation));
    const pad_rule rule = pad_rule_of(n);
    if (rule == PAD_EXPLICIT) {
        const int64_t least = is_pool ? 0 : -MAX_SETTING;
        TRY(read_setting(n, "pads_begin", rank, axis, least, &a->pad_begin));
        TRY(read_setting(n, "pads_end", rank, axis, least, &a->pad_end));
    }
    if (!node_attr(n, "output_padding"))
        return resolve_forward(
            a, rule, is_pool ? (rounding_rule)attr_choice(n, "rounding_type") : ROUND_FLOOR);
    int64_t extra = 0;
    TRY(read_setting(n, "output_padding", rank, axis, 0, &extra));
    return resolve_transposed(a, rule, extra, sizes->out != NULL);
}

/* OpenVINO's averages count what rounding up adds as padding, but only where there is any other. */
static void pad_overhangs(window *w) {
    bool padded = false;
    for (int i = 0; i < WINDOW_AXES; i++) padded |= w->axes[i].pad_begin || w->axes[i].pad_end;
    for (window_axis *a = w->axes; padded && a < w->axes + WINDOW_AXES; a++)
        if (a->out > 0) a->pad_end = window_start(a, a->out - 1) + window_extent(a) - a->in;
}

ov_status_e window_resolve(const node *n, const window_sizes *sizes, window *w) {
    if (sizes->rank < 1 || sizes->rank > WINDOW_AXES)
        return fail(NOT_IMPLEMENTED, "there are %d spatial axes, expected 1 to 3", sizes->rank);
    for (int i = 0; i < WINDOW_AXES; i++)
        w->axes[i] = (window_axis){.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};
    int64_t taps = 1;
    for (int i = 0; i < sizes->rank; i++) {
        window_axis *a = &w->axes[WINDOW_AXES - sizes->rank + i];
        TRY(resolve_axis(n, sizes, i, a));
        if (a->kernel != UNKNOWN && (taps *= a->kernel) > MAX_SETTING)
            return fail(GENERAL_ERROR, "the kernel has more than %" PRId64 " taps", MAX_SETTING);
    }
    if (node_attr(n, "rounding_type") && attr_choice(n, "rounding_type") == ROUND_CEIL)
        pad_overhangs(w);
    return OK;
}

bool window_is_pointwise(const window *w) {
    for (int i = 0; i < WINDOW_AXES; i++) {
        const window_axis *a = &w->axes[i];
        if (a->kernel != 1 || a->stride != 1 || a->pad_begin || a->in != a->out) return false;
    }
    return true;
}

void window_output_dims(const window *w, int rank, int64_t *dims) {
    for (int i = 0; i < rank; i++) dims[i] = w->axes[WINDOW_AXES - rank + i].out;
}

ov_status_e window_read_lengths(const value *lengths, int rank, int64_t *dims) {
    if (!type_is_integer(lengths->type) || !shape_compatible(&lengths->shape, &SHAPE(rank)))
        return fail(GENERAL_ERROR, "the output shape is %s %s, expected %d integers",
                    type_name(lengths->type), SHAPE_TEXT(&lengths->shape), rank);
    for (int i = 0; i < rank; i++) {
        if (!shape_is_static(&lengths->shape) || !value_int_at(lengths, (size_t)i, &dims[i]))
            dims[i] = UNKNOWN;
        else if (dims[i] < 1 || dims[i] > MAX_ELEMENTS)
            return fail(GENERAL_ERROR, "the output shape holds %" PRId64 ", expected a length",
                        dims[i]);
    }
    return OK;
}
