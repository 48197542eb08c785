/* The elements of STRING tensors. */
#pragma once

#include "base/tensor.h"

/* Memory for `count` empty strings, which frees them with itself. */
MUST_USE ov_status_e strings_create(size_t count, buffer **out);
/* Refuses a tensor of another type, or one on the caller's memory. */
MUST_USE ov_status_e strings_check_writable(const tensor *t);

/* Element `index`: terminated, though it may hold zeros too. */
const char *string_tensor_get(const tensor *t, size_t index, size_t *length);
/* Copies `text` in. */
MUST_USE ov_status_e string_tensor_set(tensor *t, size_t index, const char *text, size_t length);
