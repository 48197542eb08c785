/* The slots and tags of Arrow's Message.fbs, Schema.fbs, Tensor.fbs and SparseTensor.fbs. A union
 * takes two slots: its tag, and then its table. */
#pragma once

#define CONTINUATION 0xFFFFFFFFU

enum { VERSION_V4 = 3, VERSION_V5 = 4 };
enum { HEADER_TENSOR = 4, HEADER_SPARSE_TENSOR = 5 };
enum { TYPE_TAG_INT = 2, TYPE_TAG_FLOATING_POINT = 3 };
enum { INDEX_TAG_COO = 1, INDEX_TAG_CSX, INDEX_TAG_CSF };

enum { MESSAGE_VERSION, MESSAGE_TAG, MESSAGE_HEADER, MESSAGE_BODY_LENGTH, MESSAGE_SLOTS };
/* Both kinds of tensor start with these. */
enum { TENSOR_TYPE_TAG, TENSOR_TYPE, TENSOR_SHAPE };
enum { TENSOR_STRIDES = TENSOR_SHAPE + 1, TENSOR_DATA, TENSOR_SLOTS };
enum { SPARSE_NNZ = TENSOR_SHAPE + 1, SPARSE_INDEX_TAG, SPARSE_INDEX, SPARSE_DATA, SPARSE_SLOTS };
enum { DIM_SIZE, DIM_NAME, DIM_SLOTS };
enum { INT_BIT_WIDTH, INT_IS_SIGNED, INT_SLOTS };
enum { FLOAT_PRECISION, FLOAT_SLOTS }; /* 0, 1 and 2 are f16, f32 and f64 */
enum { COO_TYPE, COO_STRIDES, COO_BUFFER, COO_IS_CANONICAL, COO_SLOTS };
enum { CSX_AXIS, CSX_INDPTR_TYPE, CSX_INDPTR, CSX_INDICES_TYPE, CSX_INDICES, CSX_SLOTS };
enum { CSF_INDPTR_TYPE, CSF_INDPTR, CSF_INDICES_TYPE, CSF_INDICES, CSF_AXIS_ORDER, CSF_SLOTS };

/* The Buffer struct. In CSF's lists, `length` counts elements. Everywhere else it counts bytes. */
typedef struct body_range {
    int64_t offset, length;
} body_range;
