/* Colour conversion of NHWC images. */
#pragma once

#include "graph/graph.h"

/* (image) of [N,H*3/2,W,1], or (y, uv) of [N,H,W,1] and [N,H/2,W/2,2]. They give [N,H,W,3]. */
extern const op_def op_nv12_to_rgb, op_nv12_to_bgr;
/* (image), or (y, u, v) with u and v of [N,H/2,W/2,1]. */
extern const op_def op_i420_to_rgb, op_i420_to_bgr;
