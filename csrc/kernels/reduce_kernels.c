#include "kernels/vec_elementary.h"
#include "kernels/vec_fold.h"

#define SHARED static __attribute__((noinline))

SHARED vf sum_across(vf *parts, size_t count) { return fold_across(REDUCE_SUM, parts, count); }
SHARED vf peak_across(vf *parts, size_t count) { return fold_across(FOLD_PEAK, parts, count); }
SHARED vf log_of_sum(vf others, vf ties) { return vf_log1p(others + (ties - 1)); }

VEC_INLINE void reduce_rows(int kind, size_t rows, size_t n, const float *x, size_t stride,
                            float *y) {
    for (size_t row = 0; row < rows; row += VF_LANES) {
        const size_t count = min_size(VF_LANES, rows - row);
        vf parts[VF_LANES];
        for (size_t i = 0; i < count; i++)
            parts[i] = fold_row(kind, n, x + (row + i) * stride, vf_zero(), NULL);
        const vf totals =
            kind <= REDUCE_SUM_SQUARES ? sum_across(parts, count) : fold_across(kind, parts, count);
        vf_store_upto(y + row, totals, count);
    }
}

#define REDUCTION(name, kind)                                                                 \
    static void name##_rows(size_t rows, size_t n, const float *x, size_t stride, float *y) { \
        reduce_rows(kind, rows, n, x, stride, y);                                             \
    }                                                                                         \
    SHARED void name##_columns(size_t n, size_t columns, const float *x, size_t stride,       \
                               float *y) {                                                    \
        fold_columns(kind, n, columns, x, stride, NULL, NULL, y);                             \
    }

REDUCTION(sum, REDUCE_SUM)
REDUCTION(sum_abs, REDUCE_SUM_ABS)
REDUCTION(sum_squares, REDUCE_SUM_SQUARES)
REDUCTION(product, REDUCE_PRODUCT)
REDUCTION(min, REDUCE_MIN)
REDUCTION(max, REDUCE_MAX)

/* y = (x - center) * factor + shift */
VEC_INLINE void rescale(size_t n, const float *x, vf center, vf factor, vf shift, float *y) {
    size_t i = 0;
    for (; i + VF_LANES <= n; i += VF_LANES)
        vf_store(y + i, vf_fma(vf_load(x + i) - center, factor, shift));
    if (i < n) vf_store_n(y + i, vf_fma(vf_load_n(x + i, n - i) - center, factor, shift), n - i);
}

VEC_INLINE void rescale_each(size_t n, const float *x, vf center, vf factor, const float *scale,
                             const float *shift, float *y) {
    size_t i = 0;
    for (; i + VF_LANES <= n; i += VF_LANES)
        vf_store(y + i, vf_fma((vf_load(x + i) - center) * factor, vf_load(scale + i),
                               vf_load(shift + i)));
    if (i == n) return;
    const size_t rest = n - i;
    const vf normal = (vf_load_n(x + i, rest) - center) * factor;
    vf_store_n(y + i, vf_fma(normal, vf_load_n(scale + i, rest), vf_load_n(shift + i, rest)), rest);
}

VEC_INLINE vf moment_factor(const norm *how, vf squares) {
    const vf spread = vf_fma(squares, vf_splat((float)how->weight), vf_splat((float)how->inside));
    return 1 / (vf_sqrt(vf_max(vf_splat((float)how->least), spread)) + (float)how->outside);
}

static void softmax_group(bool logarithm, size_t rows, size_t n, const float *x, float *y) {
    vf parts[VF_LANES];
    for (size_t i = 0; i < rows; i++) parts[i] = fold_row(FOLD_PEAK, n, x + i * n, vf_zero(), NULL);
    const vf peaks = peak_across(parts, rows);
    for (size_t i = 0; i < rows; i++)
        parts[i] =
            fold_row(FOLD_EXP, n, x + i * n, vf_splat(peaks[i]), logarithm ? NULL : y + i * n);
    const vf sums = sum_across(parts, rows);
    const vf centers = logarithm ? peaks : vf_zero(), factors = logarithm ? vf_splat(1) : 1 / sums;
    for (size_t i = 0; logarithm && i < rows; i++)
        parts[i] = fold_row(FOLD_TIES, n, x + i * n, vf_splat(peaks[i]), NULL);
    const vf shifts = logarithm ? -log_of_sum(sums, sum_across(parts, rows)) : vf_zero();
    for (size_t i = 0; i < rows; i++)
        rescale(n, (logarithm ? x : y) + i * n, vf_splat(centers[i]), vf_splat(factors[i]),
                vf_splat(shifts[i]), y + i * n);
}

static void moments_group(const norm *how, size_t rows, size_t n, const float *x, float *y,
                          const norm_affine *affine) {
    vf parts[VF_LANES], means = vf_zero(), factors = vf_splat(1);
    if (how->centered) {
        for (size_t i = 0; i < rows; i++)
            parts[i] = fold_row(REDUCE_SUM, n, x + i * n, means, NULL);
        means = sum_across(parts, rows) / (float)n;
    }
    if (how->scaled) {
        for (size_t i = 0; i < rows; i++)
            parts[i] = fold_row(REDUCE_SUM_SQUARES, n, x + i * n, vf_splat(means[i]), NULL);
        factors = moment_factor(how, sum_across(parts, rows));
    }
    for (size_t i = 0; i < rows; i++, x += n, y += n) {
        const vf mean = vf_splat(means[i]), factor = vf_splat(factors[i]);
        if (affine && affine->span == 1) {
            rescale_each(n, x, mean, factor, affine->scale, affine->shift, y);
            continue;
        }
        const size_t span = affine ? affine->span : n;
        for (size_t at = 0, k = 0; at < n; at += span, k++)
            rescale(span, x + at, mean, affine ? factor * affine->scale[k] : factor,
                    vf_splat(affine ? affine->shift[k] : -0.0f), y + at);
    }
}

/* Rows go in groups that fit L1, whose horizontal steps share their vectors. */
static void normalize_rows(const norm *how, size_t rows, size_t n, const float *x, float *y,
                           const norm_affine *affine) {
    const size_t group = n <= 256 ? VF_LANES : n <= 1024 ? 4 : 1;
    for (size_t row = 0; row < rows; row += group, x += group * n, y += group * n) {
        const size_t count = min_size(group, rows - row);
        if (how->kind == NORM_MOMENTS)
            moments_group(how, count, n, x, y, affine);
        else
            softmax_group(how->kind == NORM_LOG_SOFTMAX, count, n, x, y);
        if (count < group) return;
    }
}

enum { COLUMN_VECTORS = NORM_COLUMNS / VF_LANES, COLUMN_BLOCK = 512 };

/* One statistic of each column, summed a block of rows at a time. */
SHARED void sum_columns_about(int kind, size_t n, size_t columns, const float *x, size_t stride,
                              const vf *centers, float *terms, vf *sums) {
    vf block[COLUMN_VECTORS] = {0};
    memset(sums, 0, sizeof block);
    for (size_t i = 0; i < n; i += COLUMN_BLOCK) {
        const size_t rows = min_size(COLUMN_BLOCK, n - i);
        const float *from = x + i * stride;
        if (kind == FOLD_EXP)
            fold_columns(FOLD_EXP, rows, columns, from, stride, (const float *)centers,
                         terms ? terms + i * stride : NULL, (float *)block);
        else if (kind == FOLD_TIES)
            fold_columns(FOLD_TIES, rows, columns, from, stride, (const float *)centers, NULL,
                         (float *)block);
        else if (kind == REDUCE_SUM_SQUARES)
            fold_columns(REDUCE_SUM_SQUARES, rows, columns, from, stride, (const float *)centers,
                         NULL, (float *)block);
        else
            sum_columns(rows, columns, from, stride, (float *)block);
        for (size_t j = 0; j * VF_LANES < columns; j++) sums[j] += block[j];
    }
}

static void normalize_columns(const norm *how, size_t n, size_t columns, const float *x, float *y,
                              size_t stride) {
    vf centers[COLUMN_VECTORS] = {0}, factors[COLUMN_VECTORS], shifts[COLUMN_VECTORS] = {0};
    vf sums[COLUMN_VECTORS];
    const size_t vectors = div_up(columns, VF_LANES);
    if (how->kind == NORM_MOMENTS) {
        if (how->centered)
            sum_columns_about(REDUCE_SUM, n, columns, x, stride, NULL, NULL, centers);
        for (size_t j = 0; j < vectors; j++) centers[j] /= (float)n;
        if (how->scaled)
            sum_columns_about(REDUCE_SUM_SQUARES, n, columns, x, stride, centers, NULL, sums);
        for (size_t j = 0; j < vectors; j++)
            factors[j] = how->scaled ? moment_factor(how, sums[j]) : vf_splat(1);
    } else {
        const bool logarithm = how->kind == NORM_LOG_SOFTMAX;
        max_columns(n, columns, x, stride, (float *)centers);
        sum_columns_about(FOLD_EXP, n, columns, x, stride, centers, logarithm ? NULL : y, sums);
        if (logarithm) sum_columns_about(FOLD_TIES, n, columns, x, stride, centers, NULL, shifts);
        for (size_t j = 0; j < vectors; j++) {
            factors[j] = logarithm ? vf_splat(1) : 1 / sums[j];
            if (logarithm)
                shifts[j] = -log_of_sum(sums[j], shifts[j]);
            else
                centers[j] = vf_zero();
        }
        if (!logarithm) x = y;
    }
    const size_t whole = columns / VF_LANES, rest = columns % VF_LANES;
    for (size_t i = 0; i < n; i++) {
        size_t j = 0, at = i * stride;
        ROLLED for (; j < whole; j++, at += VF_LANES) {
            vf_store(y + at, vf_fma(vf_load(x + at) - centers[j], factors[j], shifts[j]));
        }
        if (rest)
            vf_store_n(y + at, vf_fma(vf_load_n(x + at, rest) - centers[j], factors[j], shifts[j]),
                       rest);
    }
}

/* With NaN as the largest value. */
VEC_INLINE vi beats(bool largest, vf x, vf bar) {
    return largest ? ~(x <= bar) & ~vf_is_nan(bar) : ~(bar <= x) & ~vf_is_nan(x);
}

static size_t find_beyond(const float *x, size_t start, size_t n, float bar, bool largest) {
    for (size_t i = start; i < n; i += VF_LANES) {
        const uint32_t hits = vi_bits(beats(largest, vf_load_upto(x + i, n - i), vf_splat(bar)));
        if (hits) return min_size(n, i + (size_t)__builtin_ctz(hits));
    }
    return n;
}

static size_t find_equal(const float *x, size_t n, float wanted) {
    const vi want_nan = vf_is_nan(vf_splat(wanted));
    for (size_t i = 0;; i += VF_LANES) {
        const vf next = vf_load_upto(x + i, n - i);
        const uint32_t hits = vi_bits((next == wanted) | (want_nan & vf_is_nan(next)));
        if (hits) return i + (size_t)__builtin_ctz(hits);
    }
}

/* The least number of a row that holds a NaN, which the vector minimum would keep. */
static size_t find_least_number(const float *x, size_t n) {
    size_t best = 0;
    for (size_t i = 1; i < n; i++)
        if (!isnan(x[i]) && !(x[best] <= x[i])) best = i;
    return best;
}

static void best_in_rows(size_t rows, size_t n, const float *x, bool largest, int32_t *indices) {
    const size_t group = n <= 512 ? VF_LANES : 1;
    for (size_t row = 0; row < rows; row += group) {
        const size_t count = min_size(group, rows - row);
        float best[VF_LANES];
        (largest ? max_rows : min_rows)(count, n, x + row * n, n, best);
        for (size_t i = 0; i < count; i++) {
            const float *from = x + (row + i) * n;
            indices[row + i] = (int32_t)(!largest && isnan(best[i]) ? find_least_number(from, n)
                                                                    : find_equal(from, n, best[i]));
        }
    }
}

static void best_in_columns(size_t n, size_t columns, const float *x, size_t stride, bool largest,
                            int32_t *indices) {
    for (size_t j = 0; j < columns; j += VF_LANES) {
        vf best = vf_load_upto(x + j, columns - j);
        vi index = {0};
        for (size_t i = 1; i < n; i++) {
            const vf next = vf_load_upto(x + i * stride + j, columns - j);
            const vi wins = beats(largest, next, best);
            best = vf_select(wins, next, best);
            index = vi_select(wins, vi_splat((int32_t)i), index);
        }
        vf_store_upto((float *)indices + j, (vf)index, columns - j);
    }
}

KERNEL_TABLE(reduce_kernels) = {
    .rows = {sum_rows, sum_abs_rows, sum_squares_rows, product_rows, min_rows, max_rows},
    .columns = {sum_columns, sum_abs_columns, sum_squares_columns, product_columns, min_columns,
                max_columns},
    .normalize_rows = normalize_rows,
    .normalize_columns = normalize_columns,
    .find_beyond = find_beyond,
    .best_in_rows = best_in_rows,
    .best_in_columns = best_in_columns,
};
