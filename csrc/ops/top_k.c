/* TopK. Values become unsigned keys whose order is the order of preference, so that one selection
 * and one sort serve every type. */
#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "kernels/rank_kernels.h"
#include "kernels/reduce_kernels.h"
#include "ops/axes.h"
#include "ops/elementwise.h"
#include "ops/int_list.h"
#include "ops/math.h"

enum { BEST_BATCH = 256, RADIX_WORTH = 48, SAMPLE_UNIT = 16, SPARE_CANDIDATES = 24 };

typedef struct top_k {
    const reduce_kernels *kernels;
    element_type type;
    axis_split of;
    size_t k, size, index_size;
    size_t capacity; /* of a list of candidates */
    size_t batches;  /* of columns in a block, when k is 1 */
    size_t worker_size;
    bool largest, by_index;
} top_k;

/* The lower key wins, and of equal keys the lower index. */
typedef struct candidate {
    uint64_t key;
    size_t index;
} candidate;

static inline uint64_t key_at(const top_k *p, const void *x, size_t at) {
    uint64_t key;
    if (p->type == F32) {
        const float number = ((const float *)x)[at] + 0.0f;
        uint32_t bits;
        memcpy(&bits, &number, sizeof bits);
        key = isnan(number) ? UINT32_MAX : bits ^ (-(bits >> 31) | 1U << 31);
    } else if (p->type == F64) {
        const double number = ((const double *)x)[at] + 0.0;
        memcpy(&key, &number, sizeof key);
        key = isnan(number) ? UINT64_MAX : key ^ (-(key >> 63) | (uint64_t)1 << 63);
    } else if (p->type == I32) {
        key = ((const uint32_t *)x)[at] ^ 1U << 31;
    } else {
        key = ((const uint64_t *)x)[at] ^ (uint64_t)(p->type == I64) << 63;
    }
    return p->largest ? ~key : key;
}

/* Stable. `spare` is as long as `list`. */
HOT static void sort_by_key(candidate *list, size_t count, candidate *spare) {
    if (count < RADIX_WORTH) {
        for (size_t i = 0; i < count; i++) {
            size_t rank = 0;
            for (size_t j = 0; j < i; j++) rank += list[j].key <= list[i].key;
            for (size_t j = i + 1; j < count; j++) rank += list[j].key < list[i].key;
            spare[rank] = list[i];
        }
        memcpy(list, spare, count * sizeof *list);
        return;
    }
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++) varying |= list[i].key ^ list[0].key;
    candidate *from = list, *to = spare;
    for (int shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(varying >> shift)) continue;
        size_t starts[257] = {0};
        for (size_t i = 0; i < count; i++) starts[(uint8_t)(from[i].key >> shift) + 1]++;
        for (size_t digit = 1; digit < 256; digit++) starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++) to[starts[(uint8_t)(from[i].key >> shift)]++] = from[i];
        candidate *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != list) memcpy(list, from, count * sizeof *list);
}

/* The key that would be at `rank` if `keys` were sorted, and how many of its equals would come no
 * later. Halving the range of keys takes at most 64 rounds, whatever their order. */
HOT static uint64_t key_of_rank(uint64_t *keys, size_t count, size_t rank, size_t *equals) {
    for (;;) {
        uint64_t low = UINT64_MAX, high = 0;
        for (size_t i = 0; i < count; i++) {
            low = keys[i] < low ? keys[i] : low;
            high = keys[i] > high ? keys[i] : high;
        }
        if (low == high) {
            *equals = rank + 1;
            return low;
        }
        const uint64_t middle = low + (high - low) / 2;
        size_t below = 0, kept = 0;
        for (size_t i = 0; i < count; i++) below += keys[i] <= middle;
        const bool lower = rank < below;
        for (size_t i = 0; i < count; i++) {
            keys[kept] = keys[i];
            kept += (keys[i] <= middle) == lower;
        }
        rank -= lower ? 0 : below;
        count = kept;
    }
}

/* Keeps the best k in their order, and gives one with the worst key among them. */
HOT static candidate keep_best(candidate *list, size_t count, size_t k, uint64_t *keys) {
    size_t equals, kept = 0;
    for (size_t i = 0; i < count; i++) keys[i] = list[i].key;
    candidate bar = {key_of_rank(keys, count, k - 1, &equals), 0};
    for (size_t i = 0; i < count; i++) {
        const candidate next = list[i];
        list[kept] = next;
        kept += next.key < bar.key;
        if (next.key != bar.key || !equals) continue;
        bar = next;
        equals--;
        kept++;
    }
    return bar;
}

/* A number that at least k elements of a row are beyond, and few more; or NaN. The row is folded
 * into 2k columns or so, whose best are distinct elements. */
HOT static float first_bar(const top_k *p, const float *row, candidate *list, candidate *spare) {
    const size_t width = round_up(2 * p->k, SAMPLE_UNIT), folds = p->of.length / width;
    if (folds < 2) return NAN;
    float *best = (float *)(spare + p->capacity);
    p->kernels->columns[p->largest ? REDUCE_MAX : REDUCE_MIN](folds, width, row, width, best);
    for (size_t i = 0; i < width; i++) list[i] = (candidate){key_at(p, best, i), i};
    if (width == SAMPLE_UNIT)
        sort_by_key(list, width, spare);
    else
        list[p->k - 1] = keep_best(list, width, p->k, (uint64_t *)spare);
    const float kth = best[list[p->k - 1].index];
    /* Not the next float, which may be subnormal, and count as 0. */
    const float margin = fabsf(kth) * 0x1p-22f + 0x1p-120f;
    return isfinite(kth) ? kth + (p->largest ? -margin : margin) : NAN;
}

/* Gathers what beats the k-th best so far, and thins the list out whenever it is full. */
HOT static void select_row(const top_k *p, const void *x, candidate *list) {
    const size_t n = p->of.length, stride = p->of.inner;
    const float *row = p->type == F32 && stride == 1 ? x : NULL;
    candidate *spare = list + p->capacity, bar = {0};
    float bar_value = row ? first_bar(p, row, list, spare) : NAN;
    size_t count = 0;
    bool thinned = false;
    for (size_t i = 0;; i++) {
        if (!isnan(bar_value)) i = p->kernels->find_beyond(row, i, n, bar_value, p->largest);
        if (i >= n) break;
        list[count] = (candidate){key_at(p, x, i * stride), i};
        count += !thinned || list[count].key < bar.key;
        if (count < p->capacity || count == p->k) continue;
        bar = keep_best(list, count, p->k, (uint64_t *)spare);
        bar_value = row ? row[bar.index] : NAN;
        count = p->k;
        thinned = true;
    }
    if (count > p->k && (p->by_index || count > SAMPLE_UNIT)) {
        keep_best(list, count, p->k, (uint64_t *)spare);
        count = p->k;
    }
    if (!p->by_index) sort_by_key(list, count, spare);
}

static inline void emit(const step *s, size_t to, size_t from, size_t index) {
    const top_k *p = s->params;
    if (p->size == 4)
        memcpy((char *)s->out[0] + to * 4, (const char *)s->in[0] + from * 4, 4);
    else
        memcpy((char *)s->out[0] + to * 8, (const char *)s->in[0] + from * 8, 8);
    if (p->index_size == 4)
        ((uint32_t *)s->out[1])[to] = (uint32_t)index;
    else
        ((uint64_t *)s->out[1])[to] = index;
}

HOT static void run_any(const void *context, size_t first, size_t last, int worker) {
    const step *s = context;
    const top_k *p = s->params;
    const size_t inner = p->of.inner;
    candidate *list = (candidate *)((char *)s->scratch + (size_t)worker * p->worker_size);
    for (size_t item = first; item < last; item++) {
        const size_t block = item / inner, column = item % inner;
        const size_t from = block * p->of.length * inner + column,
                     to = block * p->k * inner + column;
        const void *x = (const char *)s->in[0] + from * p->size;
        if (p->k == 1) {
            list[0] = (candidate){key_at(p, x, 0), 0};
            for (size_t i = 1; i < p->of.length; i++)
                if (key_at(p, x, i * inner) < list->key)
                    *list = (candidate){key_at(p, x, i * inner), i};
        } else {
            select_row(p, x, list);
        }
        for (size_t i = 0; i < p->k; i++)
            emit(s, to + i * inner, from + list[i].index * inner, list[i].index);
    }
}

HOT static void run_short_rows(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const top_k *p = s->params;
    const rank_kernels *kernels = rank_kernels_get();
    const size_t n = p->of.length;
    uint8_t order[LONGEST_RANKED_ROW];
    for (size_t row = first; row < last; row++) {
        kernels->order_row(n, (const float *)s->in[0] + row * n, p->largest, order);
        for (size_t i = 0; i < p->k; i++) emit(s, row * p->k + i, row * n + order[i], order[i]);
    }
}

HOT static void run_best_of_rows(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const top_k *p = s->params;
    const size_t n = p->of.length;
    int32_t indices[SHORT_ROWS_BATCH];
    _Alignas(MEM_ALIGNMENT) float columns[SHORT_ROWS_BATCH * LONGEST_SHORT_ROW];
    for (; first < last; first += SHORT_ROWS_BATCH) {
        const size_t rows = min_size(SHORT_ROWS_BATCH, last - first);
        const float *x = (const float *)s->in[0] + first * n;
        if (has_short_rows(&p->of, LONGEST_SHORT_ROW)) {
            transpose_floats(rows, n, x, columns);
            p->kernels->best_in_columns(n, rows, columns, rows, p->largest, indices);
        } else {
            p->kernels->best_in_rows(rows, n, x, p->largest, indices);
        }
        for (size_t i = 0; i < rows; i++)
            emit(s, first + i, (first + i) * n + (size_t)indices[i], (size_t)indices[i]);
    }
}

HOT static void run_best_of_columns(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const top_k *p = s->params;
    const size_t inner = p->of.inner;
    int32_t indices[BEST_BATCH];
    for (size_t item = first; item < last; item++) {
        const size_t block = item / p->batches, column = item % p->batches * BEST_BATCH;
        const size_t columns = min_size(BEST_BATCH, inner - column);
        const size_t from = block * p->of.length * inner + column;
        p->kernels->best_in_columns(p->of.length, columns, (const float *)s->in[0] + from, inner,
                                    p->largest, indices);
        for (size_t j = 0; j < columns; j++)
            emit(s, block * inner + column + j, from + (size_t)indices[j] * inner + j,
                 (size_t)indices[j]);
    }
}

static ov_status_e top_k_run(const step *s) {
    const top_k *p = s->params;
    const double n = (double)p->of.length;
    if (p->k > 1 && p->type == F32 && p->of.inner == 1 && !p->by_index &&
        p->of.length <= rank_kernels_get()->longest_row)
        parallel_for(s->threads, p->of.outer, 10 + n, run_short_rows, s);
    else if (p->k > 1 || p->type != F32 || p->of.length > INT32_MAX)
        parallel_for(s->threads, p->of.outer * p->of.inner, 0.2 * n + 30 * (double)p->k, run_any,
                     s);
    else if (p->of.inner == 1)
        parallel_for(s->threads, p->of.outer, 3 + 0.06 * n, run_best_of_rows, s);
    else
        parallel_for(s->threads, p->of.outer * p->batches,
                     (1 + 0.1 * n) * (double)min_size(BEST_BATCH, p->of.inner), run_best_of_columns,
                     s);
    return OK;
}

static ov_status_e top_k_prepare(step *s) {
    const node *n = s->node;
    const value *x = n->in[0];
    int axis;
    TRY(shape_axis(x->shape.rank, attr_int(n, "axis"), &axis));
    top_k *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    *p = (top_k){.kernels = reduce_kernels_get(),
                 .type = x->type,
                 .k = (size_t)n->out[0]->shape.dims[axis],
                 .size = type_size(x->type),
                 .index_size = type_size(n->out[1]->type),
                 .largest = attr_choice(n, "mode") == 0,
                 .by_index = attr_choice(n, "sort") == 1};
    axes_split(&x->shape, (axis_set)1 << axis, &p->of);
    p->capacity = min_size(p->of.length, 2 * p->k + SPARE_CANDIDATES);
    p->batches = div_up(p->of.inner, BEST_BATCH);
    p->worker_size = round_up(p->capacity * (2 * sizeof(candidate) + sizeof(float)), MEM_ALIGNMENT);
    s->scratch_size = p->worker_size * (size_t)s->threads;
    s->params = p;
    return OK;
}

static ov_status_e top_k_infer(node *n) {
    const value *x = n->in[0];
    int_list count;
    TRY(expect_type_in(x, TYPES_NUMBER, "the input"));
    TRY(int_list_read_exactly(n->in[1], "count k", 1, &count));
    const int64_t k = int_list_has(&count, 0) ? count.at[0] : UNKNOWN;
    if (int_list_has(&count, 0) && k < 0)
        return fail(PARAMETER_MISMATCH, "k is %" PRId64 ", expected at least 0", k);
    shape y = x->shape;
    if (y.rank != UNKNOWN) {
        int axis;
        TRY(shape_axis(y.rank, attr_int(n, "axis"), &axis));
        if (k < y.dims[axis] || k == 0) y.dims[axis] = k;
    }
    n->out[0]->shape = n->out[1]->shape = y;
    return set_index_type(n, 1, "index_element_type");
}

OP_DEFINE(op_top_k) = {
    .name = "TopK",
    .opset = 11,
    .min_inputs = 2,
    .max_inputs = 2,
    .outputs = 2,
    .attrs = SCHEMA(A_REQUIRED("axis", ATTR_INT), A_CHOICE("mode", "max", "max|min"),
                    A_CHOICE("sort", "value", "value|index|none"), A_BOOL("stable", false),
                    A_TYPE("index_element_type", I32)),
    .shape_inputs = INPUT(1),
    .native_types = TYPES_COMPUTED,
    .infer = top_k_infer,
    .prepare = top_k_prepare,
    .run = top_k_run,
};
