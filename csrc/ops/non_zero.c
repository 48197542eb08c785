/* NonZero: the coordinates of the elements that are not zero, one row for each axis. */
#include <string.h>

#include "base/tensor.h"
#include "base/walker.h"
#include "ops/copy.h"
#include "ops/int_list.h"
#include "ops/movement.h"

static ov_status_e non_zero_infer(node *n) {
    const int rank = n->in[0]->shape.rank;
    n->out[0]->shape = SHAPE(rank == 0 ? 1 : rank, UNKNOWN);
    return set_index_type(n, 0, "output_type");
}

enum { WORD_BITS = 64 };

static ov_status_e non_zero_prepare(step *s) {
    s->scratch_size = div_up(value_count(s->node->in[0]), WORD_BITS) * sizeof(uint64_t);
    return OK;
}

/* A bit for each of WORD_BITS elements of `size` bytes, set if it has any of the bits `telling`. */
static inline uint64_t flag_elements(const char *x, size_t size, uint64_t telling) {
    uint8_t flags[WORD_BITS];
    for (size_t i = 0; i < WORD_BITS; i++)
        flags[i] = size == 1   ? (((const uint8_t *)x)[i] & (uint8_t)telling) != 0
                   : size == 2 ? (((const uint16_t *)x)[i] & (uint16_t)telling) != 0
                   : size == 4 ? (((const uint32_t *)x)[i] & (uint32_t)telling) != 0
                               : (((const uint64_t *)x)[i] & telling) != 0;
    uint64_t word = 0;
    for (size_t i = 0; i < WORD_BITS; i += 8) {
        uint64_t eight;
        memcpy(&eight, flags + i, sizeof eight);
        word |= (eight * 0x0102040810204080U) >> 56 << i;
    }
    return word;
}

/* Sets a bit for each element that is not zero, and counts them. */
HOT static size_t flag_all(const value *v, const char *x, uint64_t *words) {
    const size_t size = type_size(v->type), bytes = value_bytes(v), stride = WORD_BITS * size;
    const uint64_t telling =
        type_is_real(v->type) ? (UINT64_C(1) << (8 * size - 1)) - 1 : UINT64_MAX;
    size_t found = 0;
    uint64_t tail[WORD_BITS];
    for (size_t at = 0; at < bytes; at += stride, words++) {
        const char *from = x + at;
        if (bytes - at < stride) from = memcpy(memset(tail, 0, stride), from, bytes - at);
        *words = size == 1   ? flag_elements(from, 1, telling)
                 : size == 2 ? flag_elements(from, 2, telling)
                 : size == 4 ? flag_elements(from, 4, telling)
                             : flag_elements(from, 8, telling);
        found += (size_t)__builtin_popcountll(*words);
    }
    return found;
}

static inline void put_index(void *y, bool wide, size_t at, int64_t index) {
    if (wide)
        ((int64_t *)y)[at] = index;
    else
        ((int32_t *)y)[at] = (int32_t)index;
}

static inline void list_flagged(const shape *x, const uint64_t *words, size_t found, bool wide,
                                void *y) {
    const size_t last = (size_t)x->rank - 1, width = (size_t)x->dims[last];
    shape rows = *x;
    rows.rank--;
    int64_t index[MAX_RANK] = {0};
    size_t row_start = 0;
    for (size_t word = 0, k = 0; k < found; word++)
        for (uint64_t bits = words[word]; bits; bits &= bits - 1, k++) {
            const size_t at = word * WORD_BITS + (size_t)__builtin_ctzll(bits);
            if (at - row_start >= 2 * width) {
                index_from_offset(&rows, (int64_t)(at / width), index);
                row_start = at - at % width;
            } else if (at - row_start >= width) {
                index_next(&rows, index);
                row_start += width;
            }
            for (size_t axis = 0; axis < last; axis++)
                put_index(y, wide, axis * found + k, index[axis]);
            put_index(y, wide, last * found + k, (int64_t)(at - row_start));
        }
}

HOT static ov_status_e non_zero_run(const step *s) {
    const value *x = s->node->in[0];
    const shape *dims = x->shape.rank ? &x->shape : &SHAPE(1);
    const size_t found = flag_all(x, s->in[0], s->scratch);
    tensor *y = s->dynamic_out[0];
    TRY(tensor_resize(y, &SHAPE(dims->rank, (int64_t)found)));
    if (y->type == I64)
        list_flagged(dims, s->scratch, found, true, y->data);
    else
        list_flagged(dims, s->scratch, found, false, y->data);
    return OK;
}

OP_DEFINE(op_non_zero) = {
    .name = "NonZero",
    .opset = 3,
    .min_inputs = 1,
    .max_inputs = 1,
    .attrs = SCHEMA(A_TYPE("output_type", I64)),
    .flags = OP_DYNAMIC,
    .native_types = TYPES_ADDRESSABLE & ~TYPE_BIT(F8E8M0),
    .infer = non_zero_infer,
    .prepare = non_zero_prepare,
    .run = non_zero_run,
};
