/* What the elementwise ops share, and what passes need to know of them. */
#pragma once

#include "ops/map_program.h"

/* Internal. (x, slope): PRelu with a slope that broadcasts as any other operand does. */
extern const op_def op_rectify;

/* Internal. A program of ops/map_program.h, on static shapes. */
extern const op_def op_fused_elementwise;
value *fused_elementwise_add(graph *g, const instruction *program, size_t length, value *const *in,
                             size_t in_count, const shape *result);

/* Whether `n` can be an instruction of a program, with its inputs as the operands. */
bool elementwise_kernel(const node *n, map_kernel *out);

/* The shape under which a PRelu's slope broadcasts to its input, whose rank must be known. */
shape prelu_slope_shape(const node *n);

/* The `data` of an op that is one map function. */
typedef struct elementwise_def {
    map_function function;
    type_set types; /* of the operands, which all have the same */
    /* Optional: applies the attributes to a kernel. */
    void (*configure)(const node *n, map_kernel *k);
} elementwise_def;

ov_status_e elementwise_infer(node *n);
ov_status_e elementwise_prepare(step *s);
/* The same with the inputs read under other shapes. */
ov_status_e elementwise_prepare_under(step *s, const shape *const *shapes);

#define TYPES_NUMBER (TYPES_INTEGER | TYPES_REAL)
#define TYPES_COMPUTED_REAL (TYPE_BIT(F32) | TYPE_BIT(F64))
#define TYPES_COMPUTED \
    (TYPES_COMPUTED_REAL | TYPE_BIT(I32) | TYPE_BIT(I64) | TYPE_BIT(U64) | TYPE_BIT(BOOLEAN))

/* Refuses an input whose type is not among `types`, calling it `role`. */
MUST_USE ov_status_e expect_type_in(const value *v, type_set types, const char *role);
/* Refuses inputs first..last-1 unless they have the type of the first. */
MUST_USE ov_status_e expect_same_types(const node *n, size_t first, size_t last);
