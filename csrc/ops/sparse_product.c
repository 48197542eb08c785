#include "ops/sparse_product.h"

#include <string.h>

#include "base/threads.h"
#include "kernels/copy_kernels.h"
#include "kernels/gemm_kernels.h"

enum {
    WORD = 4,
    BLOCK_BYTES = 512 << 10, /* of the dense operand, which is read in no order */
    TILE_LINES = 64,
    LEAST_REUSE = 12,      /* entries for each row of B, to repay copying it */
    WIDEST_SCATTER = 1024, /* bytes; a wider product repays sorting the entries */
};

bool sparse_product_takes(bool on_left, int sparse_rank, int dense_rank) {
    return sparse_rank > 0 && dense_rank > 0 && (sparse_rank <= 2 || (on_left && dense_rank <= 2));
}

static void choose_block(sparse_product *p, int threads) {
    const size_t size = type_size(p->type), line = MEM_ALIGNMENT / size;
    const size_t fitting = BLOCK_BYTES / max_size(p->depth * size, 1) / line * line;
    size_t strip = max_size(sparse_kernels_get()->strip * WORD / size, line);
    /* Half a wide strip is as quick, and the entries and results that stream by evict less of it.
     */
    if (strip > 4 * line && fitting < 2 * strip) strip /= 2;
    if (p->width <= 1 || (p->on_left && (fitting < 2 * line || p->width <= line / 2))) return;
    p->block = min_size(min_size(max_size(fitting, line), strip), round_up(p->width, line));
    if (!p->on_left && p->width <= line / 2) p->block = p->width;
    p->worker_size =
        MEM_ALIGNMENT + round_up((p->depth + TILE_LINES) * p->block * size, MEM_ALIGNMENT);
    p->scratch_size = p->worker_size * (size_t)threads;
}

ov_status_e sparse_product_init(sparse_product *p, element_type type, bool on_left,
                                const shape *entries, const shape *dense, int threads,
                                shape *result) {
    const shape *a = on_left ? entries : dense, *b = on_left ? dense : entries;
    const int64_t depth = shape_dim(a, -1), columns = b->rank > 1 ? shape_dim(b, -1) : 1;
    if (!a->rank || !b->rank || depth != shape_dim(b, b->rank > 1 ? -2 : -1))
        return fail(PARAMETER_MISMATCH, "the shapes %s and %s cannot be multiplied", SHAPE_TEXT(a),
                    SHAPE_TEXT(b));
    if (!type_in(type, TYPES_SPARSE_PRODUCT))
        return fail(NOT_IMPLEMENTED, "the operands are %s, expected a type of 32 or 64 bits",
                    type_name(type));
    if (!sparse_product_takes(on_left, entries->rank, dense->rank) || depth > UINT32_MAX)
        return fail(NOT_IMPLEMENTED, "cannot multiply %s by %s while one of them is sparse",
                    SHAPE_TEXT(a), SHAPE_TEXT(b));
    result->rank = 0;
    for (int i = 0; i < b->rank - 2; i++) result->dims[result->rank++] = b->dims[i];
    for (int i = 0; i < a->rank - 1; i++) result->dims[result->rank++] = a->dims[i];
    if (b->rank > 1) result->dims[result->rank++] = columns;
    TRY(shape_check(result));
    const size_t rows = shape_span(a, 0, a->rank - 1);
    *p = (sparse_product){type,
                          on_left,
                          .lines = on_left ? rows : (size_t)columns,
                          .depth = (size_t)depth,
                          .width = on_left ? (size_t)columns : rows,
                          .batches = shape_span(b, 0, b->rank - 2)};
    choose_block(p, threads);
    return OK;
}

static index_words words_of(const index_array *a) {
    return (index_words){a->data, a->stride * type_size(a->type) / WORD};
}

sparse_gemm sparse_gemm_of(const sparse *lines) {
    const sparse_layout *l = &lines->layout;
    return (sparse_gemm){l->type,
                         l->indptr,
                         .columns = words_of(l->indices),
                         .values = l->values,
                         .count = l->nnz,
                         .b_panel_stride = GEMM_PANEL};
}

double sparse_line_cost(const sparse_gemm *g) {
    const double entries = (double)g->count / (double)g->indptr->count;
    return 3 + (entries + 1) * (0.4 + (double)g->width / (g->b_is_far ? 20 : 50));
}

static void set_operands(sparse_gemm *g, size_t size, size_t width, const void *b, size_t b_stride,
                         void *c, size_t c_stride) {
    g->width = width * size / WORD;
    g->b = b;
    g->b_row_stride = b_stride * size / WORD;
    g->c = c;
    g->c_stride = c_stride * size / WORD;
}

/* to[j][i] = from[i][j]. Strides count elements. */
static void transpose(size_t size, size_t rows, size_t columns, const void *from,
                      size_t from_stride, void *to, size_t to_stride) {
    const plane p = {{size, rows, columns},
                     {1, (ptrdiff_t)size, (ptrdiff_t)(to_stride * size)},
                     {1, (ptrdiff_t)(from_stride * size), (ptrdiff_t)size}};
    if (rows && columns) copy_kernels_get()->choose (&p)(&p, to, from);
}

typedef struct job {
    const sparse_product *product;
    sparse_gemm gemm;
    const char *dense;
    char *out, *scratch;
} job;

/* Each worker keeps the block that it last copied. */
typedef struct held_block {
    size_t start;
    _Alignas(MEM_ALIGNMENT) char bytes[];
} held_block;

static held_block *block_of(const job *j, int worker) {
    return (held_block *)(j->scratch + (size_t)worker * j->product->worker_size);
}

static void multiply_lines(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    sparse_gemm g = ((const job *)context)->gemm;
    g.c = (char *)g.c + first * g.c_stride * WORD;
    sparse_kernels_get()->gather(&g, first, last);
}

HOT static void copy_block(const job *j, size_t start, size_t width, held_block *to) {
    const sparse_product *p = j->product;
    const size_t size = type_size(p->type);
    to->start = start;
    if (!p->on_left)
        transpose(size, width, p->depth, j->dense + start * p->depth * size, p->depth, to->bytes,
                  p->block);
    for (size_t i = 0; p->on_left && i < p->depth; i++)
        memcpy(to->bytes + i * p->block * size, j->dense + (i * p->width + start) * size,
               width * size);
}

/* Items are tiles of lines, numbered along each block in turn. */
static void multiply_tiles(const void *context, size_t first, size_t last, int worker) {
    const job *j = context;
    const sparse_product *p = j->product;
    const size_t size = type_size(p->type), tiles = div_up(p->lines, TILE_LINES);
    held_block *held = block_of(j, worker);
    char *tile = held->bytes + p->depth * p->block * size;
    sparse_gemm g = j->gemm;
    for (size_t item = first; item < last; item++) {
        const size_t start = item / tiles * p->block, line = item % tiles * TILE_LINES;
        const size_t width = min_size(p->block, p->width - start),
                     lines = min_size(TILE_LINES, p->lines - line);
        if (held->start != start) copy_block(j, start, width, held);
        set_operands(&g, size, width, held->bytes, p->block,
                     p->on_left ? j->out + (line * p->width + start) * size : tile,
                     p->on_left ? p->width : p->block);
        sparse_kernels_get()->gather(&g, line, line + lines);
        if (!p->on_left)
            transpose(size, lines, width, tile, p->block, j->out + (start * p->lines + line) * size,
                      p->lines);
    }
}

/* On the left, a copy gives aligned rows that do not compete for the same sets of the cache. */
static bool copies_blocks(const sparse_product *p, const sparse *lines) {
    return p->block && (!p->on_left || lines->layout.nnz >= LEAST_REUSE * p->depth);
}

void sparse_product_run(const sparse_product *p, const sparse *lines, const void *dense, void *out,
                        void *scratch, int threads) {
    const size_t size = type_size(p->type);
    const bool blocked = copies_blocks(p, lines);
    const size_t width = blocked ? p->block : p->width;
    job j = {p, sparse_gemm_of(lines), dense, out, scratch};
    j.gemm.b_is_far = p->depth * width * size > SPARSE_NEAR_BYTES;
    for (size_t batch = 0; p->lines && p->width && batch < p->batches; batch++) {
        set_operands(&j.gemm, size, width, j.dense, width, j.out, width);
        const double cost = sparse_line_cost(&j.gemm);
        for (int worker = 0; blocked && worker < threads; worker++)
            block_of(&j, worker)->start = SIZE_MAX;
        if (blocked)
            parallel_for(threads, div_up(p->width, width) * div_up(p->lines, TILE_LINES),
                         cost * TILE_LINES, multiply_tiles, &j);
        else
            parallel_for(threads, p->lines, cost, multiply_lines, &j);
        j.dense += p->depth * p->width * size;
        j.out += p->lines * p->width * size;
    }
}

/* Whether the entries can be taken as they are, each adding to a line of the result. */
static bool scatters(const sparse_product *p, const sparse_layout *l) {
    const pyov_format_e across = p->on_left ? PYOV_FORMAT_CSC : PYOV_FORMAT_CSR;
    if (l->rank != 2 || (l->format != across && l->format != PYOV_FORMAT_COO)) return false;
    for (int i = 0; i < sparse_indices_count(l); i++)
        if (type_size(l->indices[i].type) < WORD) return false;
    return p->batches == 1 && p->lines <= UINT32_MAX &&
           p->width * type_size(p->type) <= WIDEST_SCATTER;
}

static sparse_gemm scatter_gemm_of(const sparse *s, bool on_left) {
    sparse_gemm g = sparse_gemm_of(s);
    g.rows = g.columns;
    if (s->layout.format != PYOV_FORMAT_COO) return g;
    g.indptr = NULL;
    g.rows = words_of(&s->layout.indices[!on_left]);
    g.columns = words_of(&s->layout.indices[on_left]);
    return g;
}

static char *aligned(char *block) { return block + -(uintptr_t)block % MEM_ALIGNMENT; }

/* Sums that are added to often are kept in whole, aligned cache lines. */
static ov_status_e run_scattered(const sparse_product *p, const sparse *s, const void *dense,
                                 void *out) {
    const size_t size = type_size(p->type), width = p->width;
    const bool turns = !p->on_left && width > 1;
    const bool pads = width > 1 && s->layout.nnz >= LEAST_REUSE * p->lines;
    const size_t stride = pads ? round_up(width, MEM_ALIGNMENT / size) : width;
    const size_t own_lines = turns || pads ? p->lines : 0;
    char *room = mem_alloc(own_lines + (turns ? p->depth : 0) + MEM_ALIGNMENT, stride * size);
    if (!room) return fail_no_memory();
    char *sums = own_lines ? aligned(room) : out,
         *turned = aligned(room) + own_lines * stride * size;
    sparse_gemm g = scatter_gemm_of(s, p->on_left);
    set_operands(&g, size, width, turns ? turned : dense, turns ? stride : width, sums, stride);
    if (turns) transpose(size, width, p->depth, dense, p->depth, turned, stride);
    memset(sums, 0, p->lines * stride * size);
    sparse_kernels_get()->scatter(&g);
    if (turns) transpose(size, p->lines, width, sums, stride, out, p->lines);
    for (size_t i = 0; !turns && i < own_lines; i++)
        memcpy((char *)out + i * width * size, sums + i * stride * size, width * size);
    mem_free(room);
    return OK;
}

ov_status_e sparse_product_run_once(const sparse_product *p, const sparse *s, const void *dense,
                                    void *out, int threads) {
    if (!p->lines || !p->width || !p->batches) return OK;
    if (scatters(p, &s->layout)) return run_scattered(p, s, dense, out);
    sparse *lines;
    TRY(sparse_as_matrix(s, !p->on_left && s->shape.rank > 1, &lines));
    char *room = mem_alloc((copies_blocks(p, lines) ? p->scratch_size : 0) + MEM_ALIGNMENT, 1);
    if (room) sparse_product_run(p, lines, dense, out, aligned(room), threads);
    const ov_status_e status = room ? OK : fail_no_memory();
    mem_free(room);
    sparse_release(lines);
    return status;
}
