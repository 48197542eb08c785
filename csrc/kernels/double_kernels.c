#include "kernels/double_kernels.h"

#include "base/memory.h"
#include "kernels/vec_lanes.h"

/* A tile is ROWS by two vectors, and reads a piece of B that has been copied to stay in L1. */
enum { ROWS = 5, LANES = VF_LANES / 2, WIDTH = 2 * LANES, DEPTH = 128 };

typedef struct piece {
    vd rows[DEPTH][2];
    size_t k, depth, column, width;
} piece;

/* Elements from `width` on are not read, and load as zeros. */
VEC_INLINE void load_pair(const double *from, size_t width, vd *pair) {
    pair[0] = (vd)vf_load_upto((const float *)from, 2 * width);
    pair[1] = width > LANES ? (vd)vf_load_upto((const float *)(from + LANES), 2 * (width - LANES))
                            : (vd){0};
}

static void copy_piece(const double_product *p, piece *b) {
    const double *from = p->b + b->k * p->b_depth + b->column * p->b_column;
    if (p->b_column == 1) {
        for (size_t k = 0; k < b->depth; k++)
            load_pair(from + k * p->b_depth, b->width, b->rows[k]);
        return;
    }
    if (b->width < WIDTH) memset(b->rows, 0, b->depth * sizeof *b->rows);
    for (size_t j = 0; j < b->width; j++)
        for (size_t k = 0; k < b->depth; k++)
            memcpy((char *)b->rows[k] + j * sizeof *from, from + k * p->b_depth + j * p->b_column,
                   sizeof *from);
}

/* Rows beyond the last repeat it. */
static void add_tile(const double_product *p, const piece *b, size_t first) {
    const double *a[ROWS];
    double *c[ROWS];
    vd sums[ROWS][2], edge[ROWS][2];
    for (size_t r = 0; r < ROWS; r++) {
        const size_t row = min_size(first + r, p->m - 1);
        a[r] = p->a + row * p->a_row + b->k * p->a_depth;
        c[r] = p->c + row * p->c_row + b->column;
        edge[r][0] = edge[r][1] = (vd){0};
        if (b->k) load_pair(c[r], b->width, edge[r]);
    }
    UNROLL for (size_t r = 0; r < ROWS; r++) { sums[r][0] = edge[r][0], sums[r][1] = edge[r][1]; }
    for (size_t k = 0, at = 0; k < b->depth; k++, at += p->a_depth) {
        UNROLL for (size_t r = 0; r < ROWS; r++) {
            sums[r][0] += a[r][at] * b->rows[k][0];
            sums[r][1] += a[r][at] * b->rows[k][1];
        }
    }
    UNROLL for (size_t r = 0; r < ROWS; r++) { edge[r][0] = sums[r][0], edge[r][1] = sums[r][1]; }
    for (size_t r = 0; r < ROWS; r++)
        for (size_t j = 0; j < b->width; j += LANES)
            vf_store_upto((float *)(c[r] + j), (vf)edge[r][j / LANES], 2 * (b->width - j));
}

static void multiply(const double_product *p) {
    piece b;
    for (b.k = 0; b.k < max_size(p->k, 1); b.k += DEPTH) {
        b.depth = min_size(DEPTH, p->k - b.k);
        for (b.column = 0; b.column < p->n; b.column += WIDTH) {
            b.width = min_size(WIDTH, p->n - b.column);
            copy_piece(p, &b);
            for (size_t row = 0; row < p->m; row += ROWS) add_tile(p, &b, row);
        }
    }
}

KERNEL_TABLE(double_kernels) = {multiply};
