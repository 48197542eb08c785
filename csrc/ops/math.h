/* Arithmetic: elementwise ops, conversions, reductions and normalisations.
 *
 * Comments give the inputs in parentheses, and then the attributes with their defaults. Integers
 * wrap on overflow, and an integer divided by zero is 0. */
#pragma once

#include "graph/graph.h"

/* (x) */
extern const op_def op_abs, op_negative, op_sign, op_floor, op_ceiling, op_sqrt, op_exp, op_log,
    op_erf, op_sin, op_cos, op_tan, op_asin, op_acos, op_atan, op_sinh, op_cosh, op_asinh, op_acosh,
    op_atanh, op_logical_not, op_bitwise_not, op_is_nan, op_is_finite;
extern const op_def op_round;  /* mode = half_to_even | half_away_from_zero */
extern const op_def op_is_inf; /* detect_negative = true, detect_positive = true */

/* (x) */
extern const op_def op_relu, op_sigmoid, op_tanh, op_hswish, op_hsigmoid, op_mish, op_soft_plus,
    op_soft_sign;
extern const op_def op_elu;          /* alpha = 1 */
extern const op_def op_gelu;         /* approximation_mode = ERF | TANH */
extern const op_def op_clamp;        /* min, max */
extern const op_def op_selu;         /* (x, alpha, lambda), each of one element */
extern const op_def op_hard_sigmoid; /* (x, alpha, beta), each of one element */
extern const op_def op_swish;        /* (x) or (x, beta) */
/* (x, slope): a vector as long as axis 1 of x runs along that axis; any other slope broadcasts. */
extern const op_def op_prelu;

/* (a, b) of one type; auto_broadcast = numpy | none. Minimum and Maximum keep NaN. */
extern const op_def op_add, op_subtract, op_multiply, op_power, op_mod, op_floor_mod,
    op_squared_difference, op_minimum, op_maximum, op_equal, op_not_equal, op_less, op_less_equal,
    op_greater, op_greater_equal, op_logical_and, op_logical_or, op_logical_xor, op_bitwise_and,
    op_bitwise_or, op_bitwise_xor, op_bitwise_left_shift, op_bitwise_right_shift;
extern const op_def op_divide; /* m_pythondiv = true: integers round down, not toward zero */
extern const op_def op_select; /* (condition, then, else) */

extern const op_def op_convert;      /* (x) destination_type */
extern const op_def op_convert_like; /* (x, like) */
/* (x, input_low, input_high, output_low, output_high) levels */
extern const op_def op_fake_quantize;
/* (x, scale) or (x, scale, shift); destination_type = f8e4m3 | f8e5m2, as text */
extern const op_def op_fake_convert;

/* (x, axes) keep_dims = false. No axes means no reduction. */
extern const op_def op_reduce_sum, op_reduce_mean, op_reduce_prod, op_reduce_min, op_reduce_max,
    op_reduce_l1, op_reduce_l2, op_reduce_logical_and, op_reduce_logical_or;

extern const op_def op_softmax, op_log_softmax; /* (x) axis = 1 */
/* (x, axes) eps, normalize_variance = true, eps_mode = INSIDE_SQRT | OUTSIDE_SQRT */
extern const op_def op_mvn;
extern const op_def op_normalize_l2;         /* (x, axes) eps, eps_mode = add | max */
extern const op_def op_lrn;                  /* (x, axes) alpha, beta, bias, size */
extern const op_def op_group_normalization;  /* (x, scale, bias) num_groups, epsilon */
extern const op_def op_batch_norm_inference; /* (x, gamma, beta, mean, variance) epsilon */

/* (x, k) axis, mode = max | min, sort = value | index | none, stable = false,
 * index_element_type = i32. Gives values and indices. Of equal values the first always wins, and
 * NaN is the largest value. */
extern const op_def op_top_k;
extern const op_def op_cum_sum; /* (x) or (x, axis); exclusive = false, reverse = false */

/* Internal. (x, scale, shift) epsilon, centered = true, on f32: normalises the last axis, with
 * scale and shift constant vectors of its length. Without `centered` it is the RMS norm. */
extern const op_def op_layer_norm;
