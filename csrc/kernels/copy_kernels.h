/* Copies of blocks of bytes: strided, transposed, repeated or picked by index. Nothing is assumed
 * about alignment, and no source overlaps its destination. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "kernels/cpu.h"

enum { PLANE_BYTES, PLANE_COLUMNS, PLANE_ROWS, PLANE_AXES };

/* Rows and columns of contiguous blocks. Strides count bytes, so those of PLANE_BYTES are 1. */
typedef struct plane {
    size_t length[PLANE_AXES];
    ptrdiff_t to[PLANE_AXES], from[PLANE_AXES];
} plane;

typedef void (*plane_fn)(const plane *p, char *to, const char *from);

/* Of each of `rows` source rows, the `count` blocks that `indices` number, written densely. */
typedef struct picking {
    size_t block, count, rows;
    const int64_t *indices;
    size_t from_row; /* bytes */
} picking;

/* An axis with at least this length may be cut anywhere, and keep the kernel chosen for it. */
enum { PLANE_CUTTABLE = 128 };

typedef struct copy_kernels {
    plane_fn (*choose)(const plane *p);
    void (*pick)(const picking *p, char *to, const char *from);
    /* Widens indices and adds `limit` to the negative ones. False if any is then not below it. */
    bool (*indices_i32)(size_t count, const int32_t *from, int64_t limit, int64_t *to);
    bool (*indices_i64)(size_t count, const int64_t *from, int64_t limit, int64_t *to);
    /* indices[i] = indices[i] * scale + first + i * step. */
    void (*place)(size_t count, int64_t *indices, int64_t scale, int64_t first, int64_t step);
} copy_kernels;

KERNEL_TABLE_DECLARE(copy_kernels)
