/* Bytes written in order, to memory or to a file that is replaced only once it is whole.
 *
 * A zeroed sink writes to memory. Writing never stops to report: the first failure is kept in
 * `status`, and later calls do nothing. Every sink ends with sink_close. */
#pragma once

#include "base/buffer.h"

typedef struct sink {
    ov_status_e status;
    uint64_t size; /* bytes written so far */
    char *bytes;   /* all of them in memory; of a file, those not yet handed to the system */
    size_t used, capacity;
    uint64_t on_its_way; /* of a file: the bytes that the disk has been asked to take */
    char *path;          /* NULL for memory */
    char *temporary;     /* NULL when `path` is a device or a pipe, which is written directly */
    int file;
} sink;

/* Turns a zeroed sink into one for `path`. */
void sink_open(sink *s, const char *path);
/* Frees the sink, and removes whatever was not committed. */
void sink_close(sink *s);

/* Records a failure unless there is one already. */
void sink_fail(sink *s, ov_status_e status);

/* Says that about `size` more bytes will come, so that memory need not grow by steps. */
void sink_expect(sink *s, size_t size);
void sink_write(sink *s, const void *data, size_t size);
void sink_print(sink *s, const char *format, ...) PRINTF_LIKE(2);
/* A range of `from`, which is not made resident. */
void sink_copy(sink *s, const buffer *from, size_t offset, size_t size);
/* Zeros, up to the next multiple of `alignment`. */
void sink_align(sink *s, size_t alignment);

/* Hands over the bytes of a memory sink. */
MUST_USE ov_status_e sink_take(sink *s, buffer **out);
/* Puts the file in place. If `durable`, it is on the disk before the old one goes. */
MUST_USE ov_status_e sink_commit(sink *s, bool durable);
/* Puts both files in place, durably, or neither. */
MUST_USE ov_status_e sink_commit_pair(sink *first, sink *second);
