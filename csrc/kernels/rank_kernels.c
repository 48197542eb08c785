#include "kernels/rank_kernels.h"

#include "base/memory.h"
#include "kernels/vec_lanes.h"

typedef VECTOR_OF(int8_t, VF_LANES * 4) v_bytes;
typedef VECTOR_OF(int16_t, VF_LANES * 2) v_halves;

/* Counters are as wide as the scores, and are emptied after a block, before a byte can overflow. */
enum { VECTOR_BYTES = VF_BYTES, BLOCK_BYTES = 64 * VECTOR_BYTES, FETCH_AHEAD = 4096 };

enum { ROWS_AHEAD = 4 }; /* for a target's score, which is needed before its row is read */

/* Halves as integers of the same order, with both zeros equal. */
VEC_INLINE v_halves half_keys(vf x) {
    const v_halves sign = (v_halves)x >> 15;
    return (((v_halves)x & 0x7FFF) ^ sign) - sign;
}

VEC_INLINE vi count_greater(element_type type, vi counts, vf x, vf target) {
    switch (type) {
    case F32: return counts - (x > target);
    case F64: return (vi)((vl)counts - (vl)((vd)x > (vd)target));
    case F16: return (vi)((v_halves)counts - (half_keys(x) > half_keys(target)));
    case I32: return counts - ((vi)x > (vi)target);
    case I64: return (vi)((vl)counts - (vl)((vl)x > (vl)target));
    case I8: return (vi)((v_bytes)counts - (v_bytes)((v_bytes)x > (v_bytes)target));
    default: return (vi)((v_bytes)counts - (v_bytes)((vb)x > (vb)target));
    }
}

VEC_INLINE vi nan_lanes(element_type type, vf x) {
    switch (type) {
    case F32: return (vi)vf_abs(x) > 0x7F800000;
    case F64: return (vi)(((vl)x & INT64_MAX) > 0x7FF0000000000000);
    case F16: return (vi)(((v_halves)x & 0x7FFF) > 0x7C00);
    default: return (vi){0};
    }
}

VEC_INLINE size_t total(vi counts, size_t size) {
    if (size == 1) counts = (counts & 0xFF00FF) + (counts >> 8 & 0xFF00FF);
    if (size <= 2) counts = (counts & 0xFFFF) + (counts >> 16);
    return (size_t)(int32_t)vf_sum(vf_from_int(counts));
}

/* `last_lanes` marks the bytes that the row has in its last, partial vector. */
VEC_INLINE bool is_hit(element_type type, size_t size, const char *row, size_t bytes, vf target,
                       vi last_lanes, size_t k) {
    const size_t whole = bytes - bytes % VECTOR_BYTES;
    size_t greater = 0, at = 0;
    vi counts = {0}, nans = {0};
    for (;;) {
        for (const size_t end = min_size(whole, at + BLOCK_BYTES); at < end; at += VECTOR_BYTES) {
            const vf x = (vf)vi_load(row + at);
            __builtin_prefetch((const void *)((uintptr_t)row + at + FETCH_AHEAD));
            counts = count_greater(type, counts, x, target);
            nans |= nan_lanes(type, x);
        }
        if (at == whole) break;
        greater += total(counts, size);
        if (greater >= k) return false;
        counts = (vi){0};
    }
    if (whole < bytes) {
        const vf x = vec_load_part(row + whole, (bytes - whole) / size, size);
        counts = count_greater(type, counts, vf_select(last_lanes, x, target), target);
        nans |= nan_lanes(type, x);
    }
    return (int)(greater + total(counts, size) < k) & (int)!vi_any(nans != 0);
}

#define DEFINE_IN_TOP_K(name, type, size)                                                     \
    static void name(size_t rows, size_t classes, const void *scores, const int64_t *targets, \
                     size_t k, uint8_t *hits) {                                               \
        const size_t bytes = classes * (size);                                                \
        vi last_lanes = {0};                                                                  \
        memset(&last_lanes, 0xFF, bytes % VECTOR_BYTES);                                      \
        for (size_t i = 0; i < rows; i++) {                                                   \
            const char *row = (const char *)scores + i * bytes;                               \
            if (bytes > VECTOR_BYTES && i + ROWS_AHEAD < rows)                                \
                __builtin_prefetch(row + ROWS_AHEAD * bytes +                                 \
                                   (size_t)targets[i + ROWS_AHEAD] * (size));                 \
            const vf target = vec_splat_element(row + (size_t)targets[i] * (size), size);     \
            hits[i] = is_hit(type, size, row, bytes, target, last_lanes, k);                  \
        }                                                                                     \
    }
DEFINE_IN_TOP_K(in_top_k_f32, F32, 4)
DEFINE_IN_TOP_K(in_top_k_f64, F64, 8)
DEFINE_IN_TOP_K(in_top_k_f16, F16, 2)
DEFINE_IN_TOP_K(in_top_k_i32, I32, 4)
DEFINE_IN_TOP_K(in_top_k_i64, I64, 8)
DEFINE_IN_TOP_K(in_top_k_i8, I8, 1)
DEFINE_IN_TOP_K(in_top_k_u8, U8, 1)

/* Integers in the order of preference, all above INT32_MIN. */
VEC_INLINE vi preference(vf x, bool largest) {
    const vi size = (vi)vf_abs(x), sign = (vi)x >> 31;
    const vi key = vi_select(size > 0x7F800000, vi_splat(INT32_MAX), (size ^ sign) - sign);
    return largest ? key : -key;
}

static void order_row(size_t length, const float *row, bool largest, uint8_t *order) {
    int32_t keys[LONGEST_RANKED_ROW], ranks[LONGEST_RANKED_ROW];
    for (size_t i = 0; i < length; i += VF_LANES)
        vi_store(keys + i, preference(vf_load_upto(row + i, length - i), largest));
    for (size_t i = 0; i < length; i += VF_LANES) {
        const vi own = vi_load(keys + i);
        vi rank = {0}, behind = -(vi_lane_numbers() + (int32_t)i);
        for (size_t j = 0; j < length; j++, behind += 1) rank -= keys[j] > own + (behind >> 31);
        vi_store(ranks + i, rank);
    }
    for (size_t i = 0; i < length; i++) order[ranks[i]] = (uint8_t)i;
}

#define NAMED(function) \
    { #function, function }

KERNEL_TABLE(rank_kernels) = {order_row,
                              (size_t)4 * VF_LANES,
                              {
                                  [F32] = NAMED(in_top_k_f32),
                                  [F64] = NAMED(in_top_k_f64),
                                  [F16] = NAMED(in_top_k_f16),
                                  [I32] = NAMED(in_top_k_i32),
                                  [I64] = NAMED(in_top_k_i64),
                                  [I8] = NAMED(in_top_k_i8),
                                  [U8] = NAMED(in_top_k_u8),
                              }};
