/* Gives a MatMul whose constant weights are mostly zeros the sparse kernel, ahead of pack_dense.
 * Dense weights cost only a look at a few hundred of their elements. */
#include "kernels/gemm_kernels.h"
#include "kernels/sparse_kernels.h"
#include "ops/dense.h"
#include "ops/sparse_ops.h"
#include "passes/pack_dense.h"
#include "passes/pass.h"

enum {
    LEAST_ELEMENTS = 16 << 10,
    LEAST_LENGTH = 64, /* of both axes: moving rows in and out costs more than a thin product */
    SPARSITY = 9,      /* at most one weight in this many is not zero */
    SAMPLE = 256,
    PIECE = 16 << 10,
};

static bool looks_sparse(const value *w) {
    float sample[SAMPLE];
    uint16_t narrow[SAMPLE];
    size_t found = 0;
    for (size_t part = 1; part <= 3; part++) {
        if (pack_dense_read_floats(w, value_count(w) / 4 * part, SAMPLE, sample, narrow) != OK)
            return false; /* packing will meet the failure again */
        found += sparse_kernels_get()->count_nonzero(SAMPLE, sample);
        if (found > SAMPLE * 3 / 2) return false;
    }
    return true;
}

/* Such as a graph's adjacency. */
static bool has_left_weights(const node *n) {
    const value *w = n->op == &op_matmul ? n->in[0] : NULL;
    return w && value_is_constant(w) && w->type == F32 && w->shape.rank == 2 &&
           !value_is_constant(n->in[1]) && n->in[1]->shape.rank != UNKNOWN &&
           !attr_bool(n, "transpose_b");
}

/* `transposed` says that the stored rows, not the columns, each give a line of the result. */
static const value *find_candidate(const node *n, bool *transposed) {
    const value *w = pack_dense_weights(n, transposed);
    if (has_left_weights(n)) {
        w = n->in[0];
        *transposed = !attr_bool(n, "transpose_a");
    }
    const bool large =
        w && value_count(w) >= LEAST_ELEMENTS && shape_dim(&w->shape, -1) >= LEAST_LENGTH &&
        shape_dim(&w->shape, -2) >= LEAST_LENGTH && value_count(w) / SPARSITY <= INT32_MAX;
    return large && looks_sparse(w) ? w : NULL;
}

static bool is_candidate(const node *n) {
    bool transposed;
    return find_candidate(n, &transposed) != NULL;
}

/* The stored matrix's entries, in order, with room for `most` and one more. */
typedef struct entries {
    size_t count, most;
    int32_t *rows, *columns;
    float *values, *piece;
} entries;

/* Stops with `count` above `most` if there are too many. */
HOT static ov_status_e collect(const value *w, entries *e) {
    if (!e->rows || !e->columns || !e->values || !e->piece) return fail_no_memory();
    const size_t length = (size_t)shape_dim(&w->shape, -1);
    for (size_t first = 0, row = 0, column = 0; first < value_count(w); first += PIECE) {
        const size_t count = min_size(PIECE, value_count(w) - first);
        TRY(pack_dense_read_floats(w, first, count, e->piece, e->piece + PIECE));
        gemm_kernels_get()->flush_subnormals(count, e->piece);
        size_t at = e->count;
        e->count += sparse_kernels_get()->count_nonzero(count, e->piece);
        if (e->count > e->most) break;
        for (size_t i = 0; i < count; i++) {
            e->rows[at] = (int32_t)row;
            e->columns[at] = (int32_t)column;
            e->values[at] = e->piece[i];
            at += e->piece[i] != 0;
            if (++column < length) continue;
            column = 0;
            row++;
        }
    }
    return OK;
}

/* Leaves `*out` NULL if the weights are not sparse enough after all. */
static ov_status_e compress(const value *w, bool transposed, sparse **out) {
    const size_t most = value_count(w) / SPARSITY;
    entries e = {0,
                 most,
                 mem_alloc(most + 1, sizeof(int32_t)),
                 mem_alloc(most + 1, sizeof(int32_t)),
                 mem_alloc(most + 1, sizeof(float)),
                 mem_alloc(PIECE, sizeof(float) + sizeof(uint16_t))};
    ov_status_e status = collect(w, &e);
    const sparse_layout layout = {
        PYOV_FORMAT_COO,
        F32,
        2,
        {shape_dim(&w->shape, -2), shape_dim(&w->shape, -1)},
        .nnz = e.count,
        .values = e.values,
        .indices = {{I32, e.rows, e.count, 1}, {I32, e.columns, e.count, 1}}};
    sparse *listed = NULL;
    if (status == OK && e.count <= most) status = sparse_create(&layout, false, &listed);
    if (listed) status = sparse_as_matrix(listed, !transposed, out);
    sparse_release(listed);
    mem_free(e.rows);
    mem_free(e.columns);
    mem_free(e.values);
    mem_free(e.piece);
    return status;
}

typedef struct compressed {
    bool tried;
    value *indptr, *indices, *values;
} compressed;

static value *add_vector(graph *g, element_type type, size_t count, const void *data) {
    return graph_add_data(g, type, &SHAPE((int64_t)count), data);
}

static compressed add_compressed(graph *g, const value *w, bool transposed) {
    sparse *s = NULL;
    graph_fail(g, compress(w, transposed, &s));
    if (!s) return (compressed){.tried = true};
    const sparse_layout *l = &s->layout;
    const compressed c = {true, add_vector(g, I32, l->indptr->count, l->indptr->data),
                          add_vector(g, I32, l->nnz, l->indices->data),
                          add_vector(g, F32, l->nnz, l->values)};
    sparse_release(s);
    return c;
}

static bool visit(rewrite *r, const node *n) {
    bool transposed;
    const value *w = find_candidate(n, &transposed);
    if (!w) return false;
    compressed *c = (compressed *)r->context + 2 * w->id + transposed;
    if (!c->tried) *c = add_compressed(r->to, w, transposed);
    if (!c->values) return false;
    const bool on_left = has_left_weights(n);
    const node *made =
        graph_add_named(r->to, on_left ? &op_pruned_left_matmul : &op_pruned_matmul, n->name,
                        VALUES(rewrite_get(r, n->in[on_left]), c->indptr, c->indices, c->values),
                        ATTRS(A_INT("depth", shape_dim(&w->shape, transposed ? -1 : -2))));
    return rewrite_set(r, n->out[0], made->out[0]);
}

static ov_status_e compress_weights(graph **g, pass_context *context) {
    (void)context;
    compressed *done = mem_zalloc(2 * (*g)->value_count, sizeof *done);
    const ov_status_e status = done ? graph_apply(g, visit, done) : fail_no_memory();
    mem_free(done);
    return status;
}

const pass_def pass_pruned_weights = {.wants = is_candidate, .run = compress_weights};
