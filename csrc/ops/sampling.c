#include "ops/sampling.h"

#include "base/error.h"

enum { MOST_CHANNELS = 8 };

/* Scattered reads from planes are quickest one by one. Several channels share each tap. */
static inline __attribute__((always_inline)) void
sample_planes(sampling s, const float *from, float *restrict to, size_t channels) {
    for (size_t i = 0; i < s.points; i++) {
        float sums[MOST_CHANNELS] = {0};
        for (const tap *t = s.taps + s.starts[i]; t < s.taps + s.starts[i + 1]; t++) {
#pragma GCC unroll 8
            for (size_t c = 0; c < channels; c++)
                sums[c] += from[c * s.from_channel + t->offset] * t->weight;
        }
#pragma GCC unroll 8
        for (size_t c = 0; c < channels; c++) to[c * s.to_channel + i] = sums[c];
    }
}

HOT void sampling_apply(const sampling *s, const float *from, float *to) {
    if (s->channels_last) {
        resample_kernels_get()->sample_channels_last(s, from, to);
        return;
    }
    for (size_t c = 0; c < s->channels;) {
        const size_t left = s->channels - c, count = left >= MOST_CHANNELS ? MOST_CHANNELS
                                                     : left >= 3           ? 3
                                                                           : 1;
        const float *source = from + c * s->from_channel;
        float *target = to + c * s->to_channel;
        if (count == MOST_CHANNELS)
            sample_planes(*s, source, target, MOST_CHANNELS);
        else if (count == 3)
            sample_planes(*s, source, target, 3);
        else
            sample_planes(*s, source, target, 1);
        c += count;
    }
}
