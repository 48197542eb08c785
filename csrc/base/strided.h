#pragma once

#include "base/tensor.h"

/* A tensor with the elements at `data`, whose strides count bytes. Unless `copy` is set, memory
 * that is aligned and row-major is wrapped, as by tensor_wrap. */
MUST_USE ov_status_e tensor_from_strided(element_type type, const shape *s, const int64_t *strides,
                                         const void *data, buffer *storage, bool copy,
                                         tensor **out);
