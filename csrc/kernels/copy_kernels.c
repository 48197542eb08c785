#include "kernels/copy_kernels.h"

#include "kernels/vec.h"

typedef uint8_t word1;
typedef uint16_t word2 __attribute__((aligned(1), may_alias));
typedef uint32_t word4 __attribute__((aligned(1), may_alias));

enum { VECTOR_BYTES = sizeof(vf), SHORT_BLOCK = 512 };

/* Block sizes are sorted into classes, so that loops over blocks hold no test of the size. A class
 * is a size that is matched exactly, or one that two overlapping moves cover, or longer. */
typedef enum { EXACT, PAIRED, VECTORS, LONG } block_class;

VEC_INLINE void move_block(char *to, const char *from, size_t size, block_class class,
                           size_t unit) {
    if (class == EXACT) {
        memcpy(to, from, unit);
    } else if (class == PAIRED) {
        memcpy(to, from, unit);
        memcpy(to + size - unit, from + size - unit, unit);
    } else if (class == VECTORS) {
        for (size_t i = 0; i + VECTOR_BYTES < size; i += VECTOR_BYTES)
            vi_store(to + i, vi_load(from + i));
        vi_store(to + size - VECTOR_BYTES, vi_load(from + size - VECTOR_BYTES));
    } else {
        memcpy(to, from, size);
    }
}

#define FOR_BLOCK_CLASS(size, body, ...)   \
    do {                                   \
        if ((size) == 4)                   \
            body(__VA_ARGS__, EXACT, 4);   \
        else if ((size) == 8)              \
            body(__VA_ARGS__, EXACT, 8);   \
        else if ((size) == 1)              \
            body(__VA_ARGS__, EXACT, 1);   \
        else if ((size) < 4)               \
            body(__VA_ARGS__, PAIRED, 2);  \
        else if ((size) < 8)               \
            body(__VA_ARGS__, PAIRED, 4);  \
        else if ((size) <= 16)             \
            body(__VA_ARGS__, PAIRED, 8);  \
        else if ((size) <= 32)             \
            body(__VA_ARGS__, PAIRED, 16); \
        else if ((size) <= 64)             \
            body(__VA_ARGS__, PAIRED, 32); \
        else if ((size) <= SHORT_BLOCK)    \
            body(__VA_ARGS__, VECTORS, 0); \
        else                               \
            body(__VA_ARGS__, LONG, 0);    \
    } while (0)

VEC_INLINE void blocks_of_class(plane p, char *to, const char *from, block_class class,
                                size_t unit) {
    for (ptrdiff_t row = 0; row < (ptrdiff_t)p.length[PLANE_ROWS]; row++) {
        char *target = to + row * p.to[PLANE_ROWS];
        const char *source = from + row * p.from[PLANE_ROWS];
        for (ptrdiff_t i = 0; i < (ptrdiff_t)p.length[PLANE_COLUMNS]; i++)
            move_block(target + i * p.to[PLANE_COLUMNS], source + i * p.from[PLANE_COLUMNS],
                       p.length[PLANE_BYTES], class, unit);
    }
}

static void copy_blocks(const plane *p, char *to, const char *from) {
    FOR_BLOCK_CLASS(p->length[PLANE_BYTES], blocks_of_class, *p, to, from);
}

static void copy_one_block(const plane *p, char *to, const char *from) {
    memcpy(to, from, p->length[PLANE_BYTES]);
}

/* A transposition of larger blocks, a few source rows at a time so that their lines stay cached. */
static void copy_strips(const plane *p, char *to, const char *from) {
    enum { STRIP = 16 };
    plane strip = *p;
    for (size_t first = 0; first < p->length[PLANE_COLUMNS]; first += STRIP) {
        const size_t left = p->length[PLANE_COLUMNS] - first;
        strip.length[PLANE_COLUMNS] = left < STRIP ? left : STRIP;
        copy_blocks(&strip, to + (ptrdiff_t)first * p->to[PLANE_COLUMNS],
                    from + (ptrdiff_t)first * p->from[PLANE_COLUMNS]);
    }
}

/* A vector full of one block of 1, 2, 4 or 8 bytes. */
VEC_INLINE vi repeat_block(const char *from, size_t size) {
    typedef uint64_t longs __attribute__((vector_size(VECTOR_BYTES)));
    if (size == 8) {
        uint64_t block;
        memcpy(&block, from, 8);
        return (vi)(block + (longs){0});
    }
    const uint32_t block = size == 4   ? *(const word4 *)from
                           : size == 2 ? *(const word2 *)from * 0x10001U
                                       : *(const word1 *)from * 0x1010101U;
    return (vi)(block + (vu){0});
}

VEC_INLINE void fill_of_class(plane p, char *to, const char *from, block_class class, size_t unit) {
    const size_t size = p.length[PLANE_BYTES] * p.length[PLANE_COLUMNS];
    for (ptrdiff_t row = 0; row < (ptrdiff_t)p.length[PLANE_ROWS]; row++) {
        char *target = to + row * p.to[PLANE_ROWS];
        const vi x = repeat_block(from + row * p.from[PLANE_ROWS], p.length[PLANE_BYTES]);
        if (class == VECTORS || class == LONG || unit > VECTOR_BYTES) {
            for (size_t i = 0; i + VECTOR_BYTES < size; i += VECTOR_BYTES) vi_store(target + i, x);
            vi_store(target + size - VECTOR_BYTES, x);
        } else {
            memcpy(target, &x, unit);
            memcpy(target + size - unit, &x, unit);
        }
    }
}

/* Each row is one small block, repeated. */
static void fill_rows(const plane *p, char *to, const char *from) {
    FOR_BLOCK_CLASS(p->length[PLANE_BYTES] * p->length[PLANE_COLUMNS], fill_of_class, *p, to, from);
}

/* Or GCC would test in every run whether the planes of the target overlap. */
#if defined(__clang__)
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* clang-format off */
/* Runs `body` for each i below `count`, in runs of a vector of words, of which the last overlaps the
 * one before. Left to itself, the compiler would add a loop for each narrower vector. */
#define FOR_EACH(word, count, body) \
    const size_t run = VECTOR_BYTES / sizeof(word), total = (count); \
    for (size_t i = 0; total < run && i < total; i++) { body; __asm__(""); } \
    for (size_t at = 0; total >= run && at < total; at += run) { \
        const size_t start = at < total - run ? at : total - run; \
        INDEPENDENT for (size_t j = 0; j < run; j++) { const size_t i = start + j; body; } \
    }
#define PLANE_FUNCTION(name) \
    static void name(const plane *p, char *restrict to, const char *restrict from)

/* Dense rows from every second word, or from words in reverse. */
#define DEFINE_STEPPED(name, word, step) \
    PLANE_FUNCTION(name) { \
        const ptrdiff_t columns = (ptrdiff_t)p->length[PLANE_COLUMNS]; \
        for (ptrdiff_t row = 0; row < (ptrdiff_t)p->length[PLANE_ROWS]; row++) { \
            word *restrict target = (word *)(to + row * p->to[PLANE_ROWS]); \
            const word *restrict source = (const word *)(from + row * p->from[PLANE_ROWS]); \
            for (ptrdiff_t i = 0; i < columns; i++) target[i] = source[i * (step)]; \
        } \
    }
/* NOLINTBEGIN(bugprone-macro-parentheses) */
DEFINE_STEPPED(every_second_4, word4, 2)
DEFINE_STEPPED(reversed_4, word4, -1)

/* Transpositions with a few channels on one side, as between planar and interleaved pixels. */
#define DEFINE_CHANNELS(word, channels) \
    PLANE_FUNCTION(interleave_##word##_##channels) { \
        const ptrdiff_t stride = p->from[PLANE_COLUMNS]; \
        FOR_EACH(word, p->length[PLANE_ROWS], UNROLL for (int c = 0; c < (channels); c++) \
            ((word *)to)[i * (channels) + c] = ((const word *)(from + c * stride))[i]) \
    } \
    PLANE_FUNCTION(separate_##word##_##channels) { \
        const ptrdiff_t stride = p->to[PLANE_ROWS]; \
        FOR_EACH(word, p->length[PLANE_COLUMNS], UNROLL for (int c = 0; c < (channels); c++) \
            ((word *)(to + c * stride))[i] = ((const word *)from)[i * (channels) + c]) \
    }
DEFINE_CHANNELS(word1, 3)
DEFINE_CHANNELS(word4, 2)
DEFINE_CHANNELS(word4, 3)
DEFINE_CHANNELS(word4, 4)

/* Dense pixels with their three channels reversed, as from BGR to RGB. */
#define DEFINE_SWAP(word) \
    PLANE_FUNCTION(swap_##word) { \
        const word *first = (const word *)from - 2; \
        FOR_EACH(word, p->length[PLANE_ROWS], UNROLL for (size_t c = 0; c < 3; c++) \
            ((word *)to)[3 * i + c] = first[3 * i + 2 - c]) \
    }
DEFINE_SWAP(word1)
DEFINE_SWAP(word4)
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

typedef uint8_t bytes16 __attribute__((vector_size(16)));
typedef uint16_t halves8 __attribute__((vector_size(16)));

/* Interleaves half of `a` with half of `b`, starting at lane `at`. */
#define ZIP4(a, b, at)                                                                           \
    (a)[at], (b)[at], (a)[(at) + 1], (b)[(at) + 1], (a)[(at) + 2], (b)[(at) + 2], (a)[(at) + 3], \
        (b)[(at) + 3]

VEC_INLINE bytes16 zip_half(bytes16 a, bytes16 b, size_t size, int half) {
    if (size == 1) return (bytes16){ZIP4(a, b, 8 * half), ZIP4(a, b, 8 * half + 4)};
    return (bytes16)(halves8){ZIP4((halves8)a, (halves8)b, 4 * half)};
}

/* Transposes a square of 16 bytes a side, in blocks of one or two bytes. */
VEC_INLINE void narrow_tile(char *to, ptrdiff_t to_row, const char *from, ptrdiff_t from_row,
                            size_t size) {
    const ptrdiff_t side = 16 / (ptrdiff_t)size;
    bytes16 rows[16], zipped[16];
    UNROLL for (ptrdiff_t i = 0; i < side; i++) { memcpy(&rows[i], from + i * from_row, 16); }
    UNROLL for (ptrdiff_t width = side; width > 1; width /= 2) {
        UNROLL for (ptrdiff_t i = 0; i < side / 2; i++) {
            zipped[2 * i] = zip_half(rows[i], rows[i + side / 2], size, 0);
            zipped[2 * i + 1] = zip_half(rows[i], rows[i + side / 2], size, 1);
        }
        UNROLL for (ptrdiff_t i = 0; i < side; i++) { rows[i] = zipped[i]; }
    }
    UNROLL for (ptrdiff_t i = 0; i < side; i++) { memcpy(to + i * to_row, &rows[i], 16); }
}

/* Transposes up to a square of vectors, into `rows` rows of `columns` words. */
VEC_INLINE void word_tile(char *to, ptrdiff_t to_row, const char *from, ptrdiff_t from_row,
                          size_t rows, size_t columns) {
    vf x[VF_LANES];
    UNROLL for (size_t i = 0; i < VF_LANES; i++) {
        x[i] = i < columns ? vf_load_upto((const void *)(from + (ptrdiff_t)i * from_row), rows)
                           : vf_zero();
    }
    vf_transpose(x);
    UNROLL for (size_t i = 0; i < VF_LANES; i++) {
        if (i < rows) vf_store_upto((void *)(to + (ptrdiff_t)i * to_row), x[i], columns);
    }
}

/* The start of a tile, moved back if it would pass the end. */
VEC_INLINE size_t tile_start(size_t at, size_t side, size_t length) {
    return at + side <= length ? at : length > side ? length - side : 0;
}

/* Covers a transposed plane in tiles, a band of source rows at a time. */
VEC_INLINE void transpose_tiles(plane p, char *to, const char *from, size_t size, bool whole) {
    const size_t side = size == 4 ? VF_LANES : 16 / size, band = 256 / size;
    const size_t rows = p.length[PLANE_ROWS], columns = p.length[PLANE_COLUMNS];
    const ptrdiff_t to_row = p.to[PLANE_ROWS], from_row = p.from[PLANE_COLUMNS];
    for (size_t first = 0; first < columns; first += band)
        for (size_t i = 0; i < rows; i += side)
            for (size_t j = first; j < first + band && j < columns; j += side) {
                const size_t row = tile_start(i, side, rows), column = tile_start(j, side, columns);
                char *target = to + (ptrdiff_t)row * to_row + column * size;
                const char *source = from + (ptrdiff_t)column * from_row + row * size;
                if (size != 4)
                    narrow_tile(target, to_row, source, from_row, size);
                else if (whole)
                    word_tile(target, to_row, source, from_row, side, side);
                else
                    word_tile(target, to_row, source, from_row, rows, columns);
            }
}

VEC_INLINE bool holds_square(const plane *p, size_t side) {
    return p->length[PLANE_ROWS] >= side && p->length[PLANE_COLUMNS] >= side;
}

static void transpose_1(const plane *p, char *to, const char *from) {
    if (holds_square(p, 16))
        transpose_tiles(*p, to, from, 1, true);
    else
        copy_strips(p, to, from);
}

static void transpose_2(const plane *p, char *to, const char *from) {
    if (holds_square(p, 8))
        transpose_tiles(*p, to, from, 2, true);
    else
        copy_strips(p, to, from);
}

static void transpose_4(const plane *p, char *to, const char *from) {
    if (holds_square(p, VF_LANES))
        transpose_tiles(*p, to, from, 4, true);
    else if ((((uintptr_t)to | (uintptr_t)from | (uintptr_t)p->to[PLANE_ROWS] |
               (uintptr_t)p->from[PLANE_COLUMNS]) &
              3) == 0 &&
             holds_square(p, VF_LANES / 4 + 1))
        transpose_tiles(*p, to, from, 4, false);
    else
        copy_strips(p, to, from);
}

static plane_fn choose_transpose(const plane *p) {
    static const plane_fn interleave[2][5] = {
        {[3] = interleave_word1_3},
        {[2] = interleave_word4_2, [3] = interleave_word4_3, [4] = interleave_word4_4}};
    static const plane_fn separate[2][5] = {
        {[3] = separate_word1_3},
        {[2] = separate_word4_2, [3] = separate_word4_3, [4] = separate_word4_4}};
    const size_t size = p->length[PLANE_BYTES];
    const size_t rows = p->length[PLANE_ROWS], columns = p->length[PLANE_COLUMNS];
    if (size == 1 || size == 4) {
        const size_t kind = size / 4;
        if (columns <= 4 && p->to[PLANE_ROWS] == (ptrdiff_t)(columns * size) &&
            interleave[kind][columns])
            return interleave[kind][columns];
        if (rows <= 4 && p->from[PLANE_COLUMNS] == (ptrdiff_t)(rows * size) && separate[kind][rows])
            return separate[kind][rows];
    }
    return size == 1   ? transpose_1
           : size == 2 ? transpose_2
           : size == 4 ? transpose_4
                       : copy_strips;
}

static plane_fn choose(const plane *p) {
    const ptrdiff_t size = (ptrdiff_t)p->length[PLANE_BYTES], step = p->from[PLANE_COLUMNS];
    if (p->length[PLANE_COLUMNS] == 1 && p->length[PLANE_ROWS] == 1) return copy_one_block;
    if (p->to[PLANE_COLUMNS] != size || size >= 64) return copy_blocks;
    if (step == 0 && size <= 8 && (size & (size - 1)) == 0) return fill_rows;
    if (step != 0 && p->length[PLANE_ROWS] > 1 && p->from[PLANE_ROWS] == size)
        return choose_transpose(p);
    if ((size == 1 || size == 4) && step == -size && p->length[PLANE_COLUMNS] == 3 &&
        p->from[PLANE_ROWS] == 3 * size && p->to[PLANE_ROWS] == 3 * size)
        return size == 1 ? swap_word1 : swap_word4;
    if (size == 4 && step == 8) return every_second_4;
    if (size == 4 && step == -4) return reversed_4;
    return copy_blocks;
}

VEC_INLINE void pick_of_class(picking p, char *restrict to, const char *restrict from,
                              block_class class, size_t unit) {
    const size_t size = class == EXACT ? unit : p.block;
    for (size_t row = 0; row < p.rows; row++, from += p.from_row)
        for (size_t i = 0; i < p.count; i++, to += size)
            move_block(to, from + (size_t)p.indices[i] * size, size, class, unit);
}

static void pick(const picking *p, char *to, const char *from) {
    FOR_BLOCK_CLASS(p->block, pick_of_class, *p, to, from);
}

#define DEFINE_INDICES(name, type)                                                \
    static bool name(size_t count, const type *restrict from, int64_t limit,      \
                     int64_t *restrict to) {                                      \
        uint64_t outside = 0;                                                     \
        for (size_t i = 0; i < count; i++) {                                      \
            to[i] = from[i] + (from[i] < 0 ? limit : 0);                          \
            outside |= (uint64_t)to[i] | ((uint64_t)limit - 1 - (uint64_t)to[i]); \
        }                                                                         \
        return outside >> 63 == 0;                                                \
    }
DEFINE_INDICES(indices_i32, int32_t)
DEFINE_INDICES(indices_i64, int64_t)

static void place(size_t count, int64_t *indices, int64_t scale, int64_t first, int64_t step) {
    for (size_t i = 0; i < count; i++) indices[i] = indices[i] * scale + first + (int64_t)i * step;
}

KERNEL_TABLE(copy_kernels) = {choose, pick, indices_i32, indices_i64, place};
