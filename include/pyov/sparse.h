/* Sparse tensors in Arrow's four formats.
 *
 * A sparse tensor is checked once, when it is made, and never changes, so threads may share it.
 * Its entries may come in any order, and those at one place add up. */
#pragma once

#include "openvino/c/ov_infer_request.h"
#include "pyov/ops.h"

#define PYOV_MAX_RANK 16

typedef struct pyov_sparse pyov_sparse_t;

typedef enum {
    PYOV_FORMAT_DENSE, /* only in pyov/ipc.h */
    PYOV_FORMAT_COO,   /* indices[a] has each entry's coordinate on axis a */
    PYOV_FORMAT_CSR,   /* row i has the entries from indptr[0][i]; indices[0] has their columns */
    PYOV_FORMAT_CSC,   /* the same, with rows and columns exchanged */
    /* A tree, whose level d has coordinates on axis axis_order[d] in indices[d]. The children of
     * its node i start at indptr[d][i] on the next level. The last level is the entries. */
    PYOV_FORMAT_CSF,
} pyov_format_e;

/* Integers of 8 to 64 bits, of either sign. */
typedef struct {
    ov_element_type_e type;
    const void *data;
    size_t count;
    size_t stride; /* in elements; 0 means 1 */
} pyov_indices_t;

/* Fields that the format does not use are ignored. */
typedef struct {
    pyov_format_e format;
    ov_element_type_e type; /* boolean, f16, f32, f64, or an integer of 8 to 64 bits */
    int64_t rank;
    int64_t dims[PYOV_MAX_RANK];          /* their product is below 2^63 */
    const char *dim_names[PYOV_MAX_RANK]; /* NULL means "" */
    size_t nnz;                           /* the number of entries */
    const void *values;
    pyov_indices_t indptr[PYOV_MAX_RANK], indices[PYOV_MAX_RANK];
    int32_t axis_order[PYOV_MAX_RANK];
} pyov_sparse_layout_t;

/* Names are copied. Without `copy`, arrays that are aligned for their types are borrowed: they must
 * then outlive the tensor and every request that it is bound to, and the indices may not change. */
OPENVINO_C_API(ov_status_e)
pyov_sparse_create(const pyov_sparse_layout_t *layout, bool copy, pyov_sparse_t **result);
OPENVINO_C_API(void) pyov_sparse_free(pyov_sparse_t *source);

/* Valid for as long as the tensor is. No name is NULL, and no stride is 0. */
OPENVINO_C_API(ov_status_e)
pyov_sparse_get_layout(const pyov_sparse_t *source, const pyov_sparse_layout_t **layout);
/* Whether the entries are in the format's order, with no two at one place. It reads them all. */
OPENVINO_C_API(ov_status_e) pyov_sparse_is_canonical(const pyov_sparse_t *source, bool *canonical);

/* What a conversion is to give. */
typedef struct {
    pyov_format_e format;
    ov_element_type_e index_type; /* DYNAMIC means i32 if that will do, and else i64 */
    const int32_t *axis_order;    /* for CSF; NULL means 0, 1, 2, ... */
    const char *const *dim_names; /* one for each axis; NULL keeps those that there are */
} pyov_sparse_target_t;

/* Both give a canonical tensor on memory of its own. The first leaves out zeros. */
OPENVINO_C_API(ov_status_e)
pyov_sparse_from_dense(const ov_tensor_t *dense, const pyov_sparse_target_t *target,
                       pyov_sparse_t **result);
OPENVINO_C_API(ov_status_e)
pyov_sparse_convert(const pyov_sparse_t *source, const pyov_sparse_target_t *target,
                    pyov_sparse_t **result);

/* Fills `dense`, which has the same type, and is given the same shape. */
OPENVINO_C_API(ov_status_e) pyov_sparse_to_dense(const pyov_sparse_t *source, ov_tensor_t *dense);

/* The matrix product of a sparse tensor, `on_left` or on the right, and a dense one of its type,
 * which has 32 or 64 bits. Ranks are as in NumPy's matmul. NOT_IMPLEMENTED means a sparse tensor of
 * more than two axes that is on the right or meets another batch.
 *
 * The first call gives the result's shape, in `dims`, which has room for PYOV_MAX_RANK. In the
 * second, `data` and `result` are aligned and do not overlap, and `threads` is 0 for the default.
 */
OPENVINO_C_API(ov_status_e)
pyov_sparse_matmul_shape(const pyov_sparse_t *source, bool on_left, const pyov_operand_t *dense,
                         int64_t *dims, int64_t *rank);
OPENVINO_C_API(ov_status_e)
pyov_sparse_matmul(const pyov_sparse_t *source, bool on_left, const pyov_operand_t *dense,
                   const void *data, void *result, int threads);

/* Binds a sparse tensor, with the port's type, to an input. A MatMul reads it as it is, and any
 * other op gets it dense. The request holds it, and ignores the input's dense tensor, until it is
 * given a tensor for that input, or NULL here. */
OPENVINO_C_API(ov_status_e)
pyov_infer_request_set_sparse_input(ov_infer_request_t *infer_request, size_t index,
                                    const pyov_sparse_t *source);
