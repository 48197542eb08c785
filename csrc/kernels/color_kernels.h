/* YUV 4:2:0 to RGB, by BT.601 with limited range. */
#pragma once

#include <stddef.h>

#include "kernels/cpu.h"

/* Two rows of an even number of pixels, which share one row of chroma. */
typedef struct yuv_rows {
    const void *y, *u, *v;
    void *out; /* three channels a pixel */
    size_t width;
    bool interleaved; /* u and v alternate in one plane */
    bool bgr;
} yuv_rows;

typedef struct color_kernels {
    void (*yuv_u8)(const yuv_rows *rows); /* rounds ties to even */
    void (*yuv_f32)(const yuv_rows *rows);
} color_kernels;

KERNEL_TABLE_DECLARE(color_kernels)
