/* Runs i32 products of two computed matrices of bytes in f32, in pieces whose sums stay within 24
 * bits and so are exact. */
#include "ops/dense.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/pass.h"
#include "passes/quantized_forms.h"

enum { EXACT_DEPTH = 256, MOST_PIECES = 256 }; /* 256 * 255 * 255 < 2^24 */

/* Constants of bytes have been centred already. */
static bool fits_a_byte(const value *v) {
    centered_bytes c;
    if (!v->data) return match_centered_bytes(v, &c) && zero_is_byte(&c);
    const int32_t *x = v->data;
    for (size_t i = 0, count = value_count(v); i < count; i++)
        if (x[i] < -UINT8_MAX || x[i] > UINT8_MAX) return false;
    return true;
}

static value *as_f32(rewrite *r, const value *v) {
    return converted(r->to, rewrite_get(r, v), F32);
}

static int depth_axis(const node *n, size_t side) {
    const bool is_last = attr_bool(n, side ? "transpose_b" : "transpose_a") == side;
    return is_last || n->in[side]->shape.rank == 1 ? -1 : -2;
}

static int64_t depth_of(const node *n) { return shape_dim(&n->in[0]->shape, depth_axis(n, 0)); }

static bool multiplies_bytes(const node *n) {
    return n->op == &op_matmul && n->in[0]->type == I32 && depth_of(n) > 0 &&
           depth_of(n) <= (int64_t)EXACT_DEPTH * MOST_PIECES && fits_a_byte(n->in[0]) &&
           fits_a_byte(n->in[1]);
}

static bool visit(rewrite *r, const node *n) {
    graph *g = r->to;
    if (!multiplies_bytes(n)) return false;
    value *whole[2] = {as_f32(r, n->in[0]), as_f32(r, n->in[1])}, *sum = NULL;
    for (int64_t at = 0; at < depth_of(n); at += EXACT_DEPTH) {
        value *in[2] = {whole[0], whole[1]};
        for (size_t side = 0; depth_of(n) > EXACT_DEPTH && side < 2; side++)
            in[side] = OP(g, &op_slice, in[side], INTS(g, at), INTS(g, at + EXACT_DEPTH),
                          INTS(g, 1), INTS(g, depth_axis(n, side)));
        value *piece = converted(g, repeated_on(g, n, in, 2), I32);
        sum = sum ? OP(g, &op_add, sum, piece) : piece;
    }
    return rewrite_set(r, n->out[0], sum);
}

const pass_def pass_exact_in_f32 = {.wants = multiplies_bytes, .visit = visit};
