#include "kernels/sparse_kernels.h"

#include "kernels/gemm_kernels.h"
#include "kernels/vec_lanes.h"

enum { MOST_VECTORS = 8, FETCH_AHEAD = 12, LINE_WORDS = 16 };

VEC_INLINE size_t words_in(element_type type) { return type == F64 || type == I64 ? 2 : 1; }

VEC_INLINE vf multiply_add(element_type type, vf a, vf b, vf c) {
    switch (type) {
    case F32: return vf_fma(a, b, c);
    case F64: return (vf)((vd)a * (vd)b + (vd)c);
    case I32: return (vf)((vu)a * (vu)b + (vu)c);
    default: return (vf)((vul)a * (vul)b + (vul)c);
    }
}

VEC_INLINE vf add(element_type type, vf a, vf b) {
    return type == F32 ? a + b : (vf)((vd)a + (vd)b);
}

VEC_INLINE vf value_at(element_type type, const void *values, size_t i) {
    return vec_splat_element((const float *)values + i * words_in(type), 4 * words_in(type));
}

/* The first `lanes`, by a mask where that costs nothing, so that the loop has no branch. */
VEC_INLINE vf load_lanes(const float *p, size_t lanes) {
    return VF_LANES > 4 ? vf_load_n(p, lanes) : vf_load_upto(p, lanes);
}

/* What the loop over a strip's entries needs, in registers. */
typedef struct strip {
    index_words columns;
    const void *values;
    const float *scales, *b;
    size_t row_stride, panel_stride, last_lanes;
    size_t fetched; /* the entries before this one fetch the row of a later one */
} strip;

/* Of packed weights, which are f32, a strip starts on a panel's edge. */
VEC_INLINE size_t vector_offset(const strip *s, size_t vector) {
    return vector * VF_LANES / GEMM_PANEL * s->panel_stride + vector * VF_LANES % GEMM_PANEL;
}

VEC_INLINE void accumulate(element_type type, size_t vectors, const strip *s, size_t i, vf *sums) {
    const size_t column = s->columns.words[i * s->columns.stride];
    const float *row = s->b + column * s->row_stride;
    vf a = value_at(type, s->values, i);
    if (type == F32 && s->scales) a *= s->scales[column];
    UNROLL for (size_t j = 0; j < vectors; j++) {
        const float *at = row + vector_offset(s, j);
        const vf b = j + 1 < vectors ? vf_load(at) : load_lanes(at, s->last_lanes);
        sums[j] = multiply_add(type, a, b, sums[j]);
    }
}

VEC_INLINE void fetch_row(size_t vectors, const strip *s, size_t i) {
    const float *row = s->b + s->columns.words[i * s->columns.stride] * s->row_stride;
    UNROLL for (size_t j = 0; j < vectors; j += LINE_WORDS / VF_LANES) {
        __builtin_prefetch(row + vector_offset(s, j));
    }
    __builtin_prefetch(row + vector_offset(s, vectors - 1) + s->last_lanes - 1);
}

/* A narrow strip of reals keeps two sets of sums, so that a multiply-add need not wait for the
 * last.
 */
VEC_INLINE void gather_strip(element_type type, size_t vectors, const sparse_gemm *g, const strip s,
                             float *c, size_t row, size_t last) {
    const bool alternates = vectors <= 2 && type_is_real(type);
    const index_array indptr = *g->indptr;
    for (size_t i = (size_t)index_at(&indptr, row); row < last; c += g->c_stride) {
        const size_t end = (size_t)index_at(&indptr, ++row);
        vf sums[MOST_VECTORS] = {{0}}, others[MOST_VECTORS] = {{0}};
        for (; alternates && i + 1 < end; i += 2) {
            accumulate(type, vectors, &s, i, sums);
            accumulate(type, vectors, &s, i + 1, others);
        }
        for (; i < end; i++) {
            if (vectors > 2 && i < s.fetched) fetch_row(vectors, &s, i + FETCH_AHEAD);
            accumulate(type, vectors, &s, i, sums);
        }
        UNROLL for (size_t j = 0; j < vectors; j++) {
            const vf sum = alternates ? add(type, sums[j], others[j]) : sums[j];
            vf_store_upto(c + j * VF_LANES, sum, j + 1 < vectors ? VF_LANES : s.last_lanes);
        }
    }
}

typedef void strip_fn(const sparse_gemm *g, const strip *s, float *c, size_t first, size_t last);

#define DEFINE_STRIP(type, vectors)                                                      \
    static void strip_##type##_##vectors(const sparse_gemm *g, const strip *s, float *c, \
                                         size_t first, size_t last) {                    \
        gather_strip(type, vectors, g, *s, c, first, last);                              \
    }
#define STRIP_ENTRY(type, vectors) strip_##type##_##vectors,
#define UP_TO_2(X, type) X(type, 1) X(type, 2)
#define UP_TO_4(X, type) UP_TO_2(X, type) X(type, 3) X(type, 4)
#define UP_TO_8(X, type) UP_TO_4(X, type) X(type, 5) X(type, 6) X(type, 7) X(type, 8)

UP_TO_8(DEFINE_STRIP, F32)
UP_TO_4(DEFINE_STRIP, F64)
UP_TO_2(DEFINE_STRIP, I32)
UP_TO_2(DEFINE_STRIP, I64)

VEC_INLINE void scatter_entry(element_type type, const sparse_gemm *g, size_t i, size_t column) {
    const vf a = value_at(type, g->values, i);
    const float *b = (const float *)g->b + column * g->b_row_stride;
    float *c = (float *)g->c + g->rows.words[i * g->rows.stride] * g->c_stride;
    size_t j = 0;
    _Pragma("GCC unroll 1") for (; j + VF_LANES <= g->width; j += VF_LANES) {
        vf_store(c + j, multiply_add(type, a, vf_load(b + j), vf_load(c + j)));
    }
    const size_t rest = g->width - j;
    if (!rest) return;
    /* A masked store stalls the next load that comes near it, so any padding is written too. */
    const size_t room = g->c_stride - j;
    vf_store_upto(c + j, multiply_add(type, a, vf_load_n(b + j, rest), vf_load_upto(c + j, room)),
                  room);
}

#define DEFINE_SCATTER(type)                                                        \
    static void scatter_##type(const sparse_gemm *whole) {                          \
        const sparse_gemm g = *whole;                                               \
        for (size_t i = 0; !g.indptr && i < g.count; i++)                           \
            scatter_entry(type, &g, i, g.columns.words[i * g.columns.stride]);      \
        for (size_t line = 1, i = 0; g.indptr && line < g.indptr->count; line++)    \
            for (const size_t end = (size_t)index_at(g.indptr, line); i < end; i++) \
                scatter_entry(type, &g, i, line - 1);                               \
    }
DEFINE_SCATTER(F32)
DEFINE_SCATTER(F64)
DEFINE_SCATTER(I32)
DEFINE_SCATTER(I64)

typedef struct family {
    size_t words, most_vectors;
    strip_fn *strips[MOST_VECTORS];
    void (*scatter)(const sparse_gemm *g);
    const sparse_column_kernels *column;
} family;

static const family *family_of(element_type type) {
    static const family families[] = {
        {1, 8, {UP_TO_8(STRIP_ENTRY, F32)}, scatter_F32, &sparse_columns[0]},
        {2, 4, {UP_TO_4(STRIP_ENTRY, F64)}, scatter_F64, &sparse_columns[1]},
        {1, 2, {UP_TO_2(STRIP_ENTRY, I32)}, scatter_I32, &sparse_columns[2]},
        {2, 2, {UP_TO_2(STRIP_ENTRY, I64)}, scatter_I64, &sparse_columns[3]},
    };
    return &families[type == F32 ? 0 : type == F64 ? 1 : type == I32 || type == U32 ? 2 : 3];
}

static bool is_narrow(const sparse_gemm *g, const family *f) {
    return g->b_row_stride == f->words && g->c_stride == f->words;
}

static void gather(const sparse_gemm *g, size_t first, size_t last) {
    const family *f = family_of(g->type);
    if (is_narrow(g, f)) {
        f->column->gather(g, first, last);
        return;
    }
    strip s = {g->columns,
               g->values,
               g->scales,
               .row_stride = g->b_row_stride,
               .panel_stride = g->b_panel_stride,
               .fetched = g->b_is_far && g->count > FETCH_AHEAD ? g->count - FETCH_AHEAD : 0};
    for (size_t start = 0; start < g->width; start += f->most_vectors * VF_LANES) {
        const size_t vectors = min_size(div_up(g->width - start, VF_LANES), f->most_vectors);
        s.b = (const float *)g->b + start / GEMM_PANEL * g->b_panel_stride + start % GEMM_PANEL;
        s.last_lanes = min_size(g->width - start - (vectors - 1) * VF_LANES, VF_LANES);
        f->strips[vectors - 1](g, &s, (float *)g->c + start, first, last);
    }
}

static void scatter(const sparse_gemm *g) {
    const family *f = family_of(g->type);
    (is_narrow(g, f) ? f->column->scatter : f->scatter)(g);
}

static void finish(size_t rows, size_t width, float *x, const float *columns, const float *bias) {
    for (size_t i = 0; i < rows; i++, x += width)
        for (size_t j = 0; j < width; j += VF_LANES) {
            vf y = vf_load_upto(x + j, width - j);
            if (columns) y *= vf_load(columns + j / GEMM_PANEL * 2 * GEMM_PANEL + j % GEMM_PANEL);
            vf_store_upto(x + j, y + vf_load_upto(bias + j, width - j), width - j);
        }
}

static size_t count_nonzero(size_t count, const float *x) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) found += x[i] != 0;
    return found;
}

static bool all_finite(size_t count, const float *x) {
    vi wild = {0};
    for (size_t i = 0; i < count; i += VF_LANES)
        wild |= (vi)vf_abs(vf_load_upto(x + i, count - i)) >= 0x7F800000;
    return !vi_any(wild);
}

KERNEL_TABLE(sparse_kernels) = {
    (size_t)MOST_VECTORS * VF_LANES, gather, scatter, finish, count_nonzero, all_finite};
