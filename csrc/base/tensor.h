/* A counted dense tensor: row-major, with a static shape. */
#pragma once

#include "base/buffer.h"
#include "base/shape.h"
#include "base/types.h"

typedef struct tensor {
    element_type type;
    shape shape;
    void *data;
    size_t capacity; /* bytes at `data` */
    buffer *storage; /* keeps `data` alive; NULL when the caller does */
    bool fixed;      /* `data` may not be replaced, so the tensor cannot outgrow it */
    atomic_size_t references;
} tensor;

/* Owned memory, zeroed. */
MUST_USE ov_status_e tensor_create(element_type type, const shape *s, tensor **out);
/* A fixed tensor on `data`, which `storage` (retained; may be NULL) keeps alive. */
MUST_USE ov_status_e tensor_wrap(element_type type, const shape *s, void *data, buffer *storage,
                                 tensor **out);
tensor *tensor_retain(tensor *t);
void tensor_release(tensor *t);
/* The same, as a callback for arena_defer. */
static inline void tensor_cleanup(void *t) { tensor_release(t); }

/* Keeps the memory while it is large enough. Beyond that the contents are lost, and a fixed tensor
 * fails unchanged. Whoever retained the old `storage` keeps the old bytes. */
MUST_USE ov_status_e tensor_resize(tensor *t, const shape *s);

/* Moves the contents to a smaller block if they fill a small part of a large one. */
void tensor_trim(tensor *t);

static inline size_t tensor_bytes(const tensor *t) {
    return type_bytes(t->type, shape_count(&t->shape));
}
