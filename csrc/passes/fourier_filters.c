/* Audio models spell the short-time Fourier transform as a convolution with windowed sinusoids.
 * Where the weights are that to within their rounding, a fast transform takes its place, with a
 * fraction of the arithmetic and of the weights. */
#include <math.h>
#include <string.h>

#include "ops/fourier_filters.h"
#include "ops/image.h"
#include "ops/movement.h"
#include "passes/pass.h"

enum { SHORTEST = 64, FEWEST_FILTERS = 32 };

/* A few roundings to f32: of the window at a tap, or of a small share of its peak. */
static const double tolerance = 0x1p-22;

static bool is_all(const value *v, float x) {
    for (size_t i = 0; v->data && i < value_count(v); i++)
        if (((const float *)v->data)[i] != x) return false;
    return v->data != NULL;
}

static int64_t only_int(const node *n, const char *name, int64_t fallback) {
    const attr *list = node_attr(n, name);
    return list->count ? list->ints[0] : fallback;
}

static bool wants(const node *n) {
    if (n->op != &op_image_convolution || attr_int(n, "channels") != 1 ||
        node_attr(n, "kernel")->count != 1 || !value_is_from(n->in[CONV_FILTERS], &op_pack_filters))
        return false;
    const node *packing = n->in[CONV_FILTERS]->producer;
    const int64_t length = only_int(n, "kernel", 0), filters = n->in[CONV_BIAS]->shape.dims[0];
    return length >= SHORTEST && length <= FOURIER_LONGEST && length % FOURIER_RADIX == 0 &&
           filters >= FEWEST_FILTERS && filters >= length / 4 && only_int(n, "dilations", 1) == 1 &&
           strcmp(attr_text(n, "auto_pad"), "explicit") == 0 && only_int(n, "pads_begin", 0) >= 0 &&
           only_int(n, "pads_end", 0) >= 0 && n->in_count == CONV_RESIDUAL &&
           attr_activation(n).kind == ACTIVATION_NONE && value_is_constant(packing->in[0]) &&
           is_all(packing->in[1], 1) && is_all(n->in[CONV_BIAS], 0);
}

typedef struct search {
    size_t length, filters;
    float *weights, *window;
    double *circle, *taps;
} search;

/* Fits the window's value at tap `n` by least squares, and says whether that explains the weights.
 * Where every wave is zero, as sines are at the start, nothing but zeros will do. */
static bool fit_tap(const search *s, const fourier_bank *bank, size_t n, double largest) {
    double along = 0, norm = 0;
    for (size_t f = 0; f < s->filters; f++) {
        s->taps[f] = fourier_tap(bank, s->circle, f, n);
        along += s->taps[f] * s->weights[f * s->length + n];
        norm += s->taps[f] * s->taps[f];
    }
    const double window = norm > 0 ? along / norm : 0;
    const double allowed = tolerance * fmax(fabs(window), largest / 4096);
    for (size_t f = 0; f < s->filters; f++)
        if (!(fabs(s->weights[f * s->length + n] - window * s->taps[f]) <= allowed)) return false;
    s->window[n] = (float)window;
    return true;
}

static bool find_bank(const search *s, fourier_bank *out) {
    const fourier_bank candidates[] = {{s->length, s->filters / 2, true, -1},
                                       {s->length, s->filters / 2, true, 1},
                                       {s->length, s->filters, true, 0},
                                       {s->length, s->filters, false, 1}};
    float largest = 0;
    for (size_t i = 0; i < 2 * s->length; i++) largest = fmaxf(largest, fabsf(s->weights[i]));
    for (size_t i = 0; i < COUNT_OF(candidates) && largest < 1e30f; i++) {
        *out = candidates[i];
        if (fourier_filter_count(out) != s->filters || out->bins > s->length) continue;
        size_t n = 0;
        while (n < s->length && fit_tap(s, out, n, largest)) n++;
        if (n == s->length) return true;
    }
    return false;
}

/* Leaves `*tables` NULL if the weights are something else. */
static ov_status_e make_tables(rewrite *r, const value *weights, search *s, fourier_bank *bank,
                               value **tables) {
    s->weights = mem_alloc(s->filters * s->length, sizeof *s->weights);
    s->window = mem_alloc(s->length, sizeof *s->window);
    s->taps = mem_alloc(s->filters, sizeof *s->taps);
    s->circle = fourier_circle(s->length);
    if (!s->weights || !s->window || !s->taps || !s->circle) return fail_no_memory();
    TRY(buffer_read(weights->storage, 0, value_bytes(weights), s->weights));
    if (!find_bank(s, bank)) return OK;
    const size_t count = fourier_table_count(bank);
    void *data;
    *tables = pass_add_weights(r->context, r->to, F32, &SHAPE((int64_t)count), &data);
    if (!data) return OK;
    memset(data, 0, count * sizeof(float));
    memcpy(data, s->window, s->length * sizeof(float));
    return fourier_fill_tables(bank, s->circle, data);
}

static bool visit(rewrite *r, const node *n) {
    if (!wants(n)) return false;
    graph *g = r->to;
    search s = {.length = (size_t)only_int(n, "kernel", 0),
                .filters = value_count(n->in[CONV_BIAS])};
    fourier_bank bank = {0};
    value *tables = NULL;
    graph_fail(g, make_tables(r, n->in[CONV_FILTERS]->producer->in[0], &s, &bank, &tables));
    mem_free(s.weights);
    mem_free(s.window);
    mem_free(s.taps);
    mem_free(s.circle);
    if (!tables) return false;
    value *x = rewrite_get(r, n->in[CONV_X]);
    const int64_t before = only_int(n, "pads_begin", 0), after = only_int(n, "pads_end", 0);
    if (before || after)
        x = OP_WITH(g, &op_pad, ATTRS(A_TEXT("pad_mode", "constant")), x, INTS(g, 0, before, 0),
                    INTS(g, 0, after, 0));
    const attr *attrs =
        ATTRS(A_INT("stride", only_int(n, "strides", 1)), A_INT("length", (int64_t)bank.length),
              A_INT("bins", (int64_t)bank.bins), A_BOOL("cosines", bank.cosines),
              A_INT("sine_sign", bank.sine_sign));
    return rewrite_set(r, n->out[0], OP_WITH(g, &op_fourier_filters, attrs, x, tables));
}

const pass_def pass_fourier_filters = {.wants = wants, .visit = visit};
