/* Applying listed taps to every channel of an image, for GridSample and ROIAlign. */
#pragma once

#include "kernels/resample_kernels.h"

void sampling_apply(const sampling *s, const float *from, float *to);

/* Whether this many taps for each pixel of an image repay a copy of it with the channels last. */
static inline bool sampling_prefers_channels_last(size_t channels, double taps_per_pixel) {
    return channels >= 8 && taps_per_pixel >= 0.5;
}
