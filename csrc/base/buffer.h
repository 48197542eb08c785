/* Counted bytes, in memory or still in a file.
 *
 * Files are read, never mapped: a file that is cut or overwritten while a model is loaded gives an
 * error instead of a signal or other numbers. A file's buffer costs memory only for the ranges that
 * were fetched. All calls are thread-safe. */
#pragma once

#include <stdatomic.h>

#include "base/file.h"
#include "base/memory.h"

typedef struct buffer {
    void *data; /* of a file's buffer, only fetched ranges hold anything */
    size_t size;
    atomic_size_t references;
    void (*release)(void *owner);
    void *owner;
    struct file_range *range; /* NULL unless the bytes come from a file */
} buffer;

/* Aligned to MEM_ALIGNMENT, not zeroed. */
MUST_USE ov_status_e buffer_create(size_t size, buffer **out);
MUST_USE ov_status_e buffer_create_zeroed(size_t size, buffer **out);
/* Memory of someone else's. release(owner), if given, runs with the last reference, or at once if
 * this call fails. */
MUST_USE ov_status_e buffer_borrow(void *data, size_t size, void (*release)(void *), void *owner,
                                   buffer **out);
/* A whole regular file: a copy if it is small, or else with nothing fetched. A missing file gives
 * NOT_FOUND. */
MUST_USE ov_status_e buffer_open(const char *path, buffer **out);
/* A checked range of `whole`, at an address that is a multiple of `alignment`. It shares memory
 * where it can. A slice of a file is fetched on its own, and at once if it is small. */
MUST_USE ov_status_e buffer_slice(buffer *whole, uint64_t offset, uint64_t size, size_t alignment,
                                  buffer **out);

/* Caps the sum of the sizes that this thread passes to buffer_create from now on. SIZE_MAX lifts
 * the cap. */
void buffer_set_allowance(size_t size);

buffer *buffer_retain(buffer *b);
void buffer_release(buffer *b);
/* The same, as a callback for arena_defer or buffer_borrow. */
static inline void buffer_cleanup(void *b) { buffer_release(b); }

/* Gives back what it can of the memory of a buffer from buffer_create that nobody will read. */
void buffer_discard(buffer *b);

/* Whether all of `data` can be read without a fetch. */
bool buffer_is_resident(const buffer *b);
/* Makes a range of `data` readable from now on. Cheap when it already is. */
MUST_USE ov_status_e buffer_fetch(buffer *b, size_t offset, size_t size);
/* Copies a range out without making it resident. */
MUST_USE ov_status_e buffer_read(const buffer *b, size_t offset, size_t size, void *to);
/* False unless the bytes come from a file. */
bool buffer_origin(const buffer *b, file_origin *out);
