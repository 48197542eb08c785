#include "passes/quantized_forms.h"

#include <math.h>

#include "ops/math.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "passes/building.h"
#include "passes/match.h"

bool match_centered_bytes(const value *v, centered_bytes *out) {
    const bool shifted = value_is_from(v, &op_subtract);
    const value *wide = shifted ? v->producer->in[0] : v;
    if (!value_is_from(wide, &op_convert)) return false;
    *out = (centered_bytes){wide->producer->in[0], shifted ? v->producer->in[1] : NULL};
    return type_is_byte(out->bytes->type) &&
           (!shifted || (shape_is_static(&out->zero->shape) && keeps_shape(wide, out->zero)));
}

bool zero_is_byte(const centered_bytes *c) {
    const value *zero = c->zero;
    if (!zero) return true;
    if (!zero->data)
        return value_is_from(zero, &op_convert) && zero->producer->in[0]->type == c->bytes->type;
    for (size_t i = 0; i < value_count(zero); i++)
        if (!levels_are_ordinary(c->bytes->type, 1, element_get_real(zero->type, zero->data, i)))
            return false;
    return true;
}

bool levels_are_ordinary(element_type type, double scale, double zero) {
    const quantization range = quantization_to(type, 1, 0);
    return scale > 1e-15 && scale < 1e15 && zero >= range.low && zero <= range.high &&
           zero == nearbyint(zero);
}

bool has_ordinary_scales(graph *g, const value *v) {
    const void *scales = NULL;
    if (v->type == F32 && value_is_constant(v)) graph_fail(g, value_fetch(v, &scales));
    for (size_t i = 0; scales && i < value_count(v); i++)
        if (!levels_are_ordinary(U8, ((const float *)scales)[i], 0)) return false;
    return scales != NULL;
}

bool match_levels(const value *v, byte_levels *out) {
    *out = (byte_levels){.scale = 1};
    if (value_is_from(v, &op_multiply) && scalar_operand(v->producer, 1, &out->scale))
        v = v->producer->in[0];
    if (value_is_from(v, &op_subtract) && scalar_operand(v->producer, 1, &out->zero))
        v = v->producer->in[0];
    if (v->type != F32 || !value_is_from(v, &op_convert)) return false;
    out->bytes = v->producer->in[0];
    return type_is_byte(out->bytes->type) &&
           levels_are_ordinary(out->bytes->type, out->scale, out->zero);
}

/* Steps back over `op` with a single second operand, and returns that or else NULL. */
static const value *take_operand(value **x, const op_def *op) {
    const node *n = (*x)->producer;
    if (n->op != op || !shape_is_static(&n->in[1]->shape) || value_count(n->in[1]) != 1 ||
        !keeps_shape(n->in[0], n->in[1]))
        return NULL;
    *x = n->in[0];
    return n->in[1];
}

bool match_rounded_reals(const value *v, rounded_reals *out) {
    const node *n = v->producer;
    if (n->op != &op_convert || n->in[0]->type != F32 || !type_is_byte(v->type) ||
        !value_is_from(n->in[0], &op_clamp))
        return false;
    const node *clamp = n->in[0]->producer;
    const quantization range = quantization_to(v->type, 1, 0);
    if (attr_real(clamp, "min") != range.low || attr_real(clamp, "max") != range.high) return false;
    out->x = clamp->in[0];
    out->zero = take_operand(&out->x, &op_add);
    if (!value_is_from(out->x, &op_round) || attr_choice(out->x->producer, "mode") != 0)
        return false;
    out->x = out->x->producer->in[0];
    out->divisor = take_operand(&out->x, &op_divide);
    return true;
}
