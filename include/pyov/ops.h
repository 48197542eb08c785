/* The runtime's ops on plain memory, with no model around them.
 *
 * A kernel is one op, checked and prepared for given types and shapes. It never changes, so any
 * number of threads may run it at once. Operands are dense and row-major. */
#pragma once

#include "openvino/c/ov_tensor.h"
#include "pyov/graph.h"

typedef struct pyov_kernel pyov_kernel_t;

typedef struct {
    ov_element_type_e type;
    int64_t rank;
    const int64_t *dims;
    /* NULL, or the elements of an input that is the same in every run, which are copied. An input
     * that decides a shape, such as TopK's k, must have them. */
    const void *constant;
} pyov_operand_t;

typedef struct {
    const char *name; /* the micro-kernel and its instruction set, such as "in_top_k_f32_avx2" */
    const pyov_operand_t *outputs;
    size_t output_count;
} pyov_kernel_info_t;

/* `op` and `attrs` are as in pyov/builder.h, but for random ops, ops with bodies and those whose
 * shapes depend on data. `threads` is the most that a run may use, or 0 for the default. */
OPENVINO_C_API(ov_status_e)
pyov_kernel_create(const char *op, const pyov_operand_t *inputs, size_t input_count,
                   const pyov_attr_t *attrs, size_t attr_count, int threads,
                   pyov_kernel_t **kernel);
OPENVINO_C_API(void) pyov_kernel_free(pyov_kernel_t *kernel);

/* Valid for as long as the kernel is. */
OPENVINO_C_API(ov_status_e)
pyov_kernel_get_info(const pyov_kernel_t *kernel, pyov_kernel_info_t *info);

/* `memory` has an address for each input that is not constant, and then for each output. Any
 * alignment will do, and outputs may overlap inputs. */
OPENVINO_C_API(ov_status_e)
pyov_kernel_run(const pyov_kernel_t *kernel, void *const *memory, size_t count);

/* Tells for each row of `scores`, [N,C] or [C], whether fewer than k of its scores are greater than
 * that of its class in `targets`, which has N integers. A row that holds a NaN is a miss. `hits` is
 * u8 or boolean, of shape [N] (or [] for [C]), and is left alone if the call fails. */
OPENVINO_C_API(ov_status_e)
pyov_in_top_k(const ov_tensor_t *scores, const ov_tensor_t *targets, int64_t k, ov_tensor_t *hits);

/* The same as a kernel, which checks all but the targets' range from types and shapes alone.
 * `hits` may be NULL, for boolean. */
OPENVINO_C_API(ov_status_e)
pyov_in_top_k_create(const pyov_operand_t *scores, const pyov_operand_t *targets, int64_t k,
                     const pyov_operand_t *hits, int threads, pyov_kernel_t **kernel);
