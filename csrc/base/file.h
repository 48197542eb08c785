/* An open file that is read at offsets, and refuses once its contents have changed. */
#pragma once

#include "base/error.h"

typedef struct file file;

/* Where bytes lie, as of the time their file was opened. */
typedef struct file_origin {
    uint64_t device, inode, file_size, modified_ns, changed_ns, offset;
} file_origin;

MUST_USE ov_status_e file_open(const char *path, file **out, size_t *size);
file *file_retain(file *f);
void file_release(file *f);
/* For a file that is to be read for a long time, before its first read. If the file has only just
 * been written, this waits a few milliseconds, after which another write cannot go unseen. */
void file_watch(file *f);
MUST_USE ov_status_e file_read(file *f, size_t offset, size_t size, void *to);
file_origin file_origin_at(const file *f, size_t offset);
