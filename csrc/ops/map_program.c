/* The output is cut into planes (of rows and columns), and those into pieces. A program runs piece
 * by piece, with its intermediate results in scratch slots that stay in L1. Where rows are too
 * short for vectors, a broadcast input's part of the piece is first written out in full, as a tile.
 */
#include "ops/map_program.h"

#include "base/threads.h"
#include "kernels/copy_kernels.h"

enum {
    PIECE = 2048,       /* elements, where pieces pass through slots */
    LONG_PIECE = 16384, /* elements, where they do not */
    SHORT_ROW = 64,     /* a shorter row gains from a tile that is written once... */
    TINY_ROW = 8,       /* ...and this one even from a tile for each piece */
    TILING_WORTH = 512, /* elements in a plane */
    NO_SLOT = -1,
};

typedef struct source {
    ptrdiff_t size;       /* of an element */
    ptrdiff_t row_stride; /* in bytes */
    bool repeated;
    bool flat;             /* its rows continue one another, so a piece is one run */
    int walked;            /* its operand of the walker; none if it is one element */
    int slot;              /* of a result or a tile */
    ptrdiff_t tile_stride; /* bytes from one row of the input to the next, if it has a tile */
    picking tile;          /* for one row; `indices` go on for a whole piece */
} source;

typedef struct map_program {
    size_t length, input_count;
    instruction *program;
    source *sources;
    size_t rows, columns; /* of a plane */
    size_t piece_rows, piece_columns, pieces_across, pieces_per_plane;
    size_t slot_size, slot_count;
    double piece_cost;
    walker planes;
} map_program;

/* Where a piece's operands start. */
typedef const char *piece_data[PROGRAM_INPUTS + PROGRAM_LENGTH];

static inline void run_program(const map_program *p, piece_data data, size_t rows, size_t columns,
                               char *slots, char *out) {
    for (size_t i = 0; i < p->length; i++) {
        const instruction *next = &p->program[i];
        const size_t result = p->input_count + i;
        map_block b;
        bool flat = true;
        for (int j = 0; j < next->kernel.arity; j++) {
            const source *from = &p->sources[next->operands[j]];
            b.in[j] = data[next->operands[j]];
            b.row_stride[j] = from->row_stride;
            b.repeated[j] = from->repeated;
            flat &= from->flat;
        }
        b.rows = flat ? 1 : rows;
        b.columns = flat ? rows * columns : columns;
        b.out = i + 1 == p->length ? out : slots + (size_t)p->sources[result].slot * p->slot_size;
        data[result] = b.out;
        next->kernel.run(&next->kernel, &b);
    }
}

typedef struct worker_state {
    const step *step;
    char *slots;
    const char *tiled[PROGRAM_INPUTS]; /* where each tile was written from */
} worker_state;

HOT static void run_piece(worker_state *w, const ptrdiff_t *offsets, size_t plane, size_t piece) {
    const map_program *p = w->step->params;
    const size_t row = piece / p->pieces_across * p->piece_rows;
    const size_t column = piece % p->pieces_across * p->piece_columns;
    const size_t rows = min_size(p->piece_rows, p->rows - row);
    piece_data data;
    for (size_t i = 0; i < p->input_count; i++) {
        const source *from = &p->sources[i];
        data[i] = w->step->in[i];
        if (from->walked < 0) continue;
        data[i] += (offsets[from->walked] + (from->repeated ? 0 : (ptrdiff_t)column)) * from->size;
        if (from->slot == NO_SLOT) {
            data[i] += (ptrdiff_t)row * from->row_stride;
            continue;
        }
        char *tile = w->slots + (size_t)from->slot * p->slot_size;
        const char *start = data[i] + (ptrdiff_t)row * from->tile_stride;
        if (w->tiled[i] != start) {
            picking part = from->tile;
            part.count *= from->tile_stride ? rows : p->piece_rows;
            copy_kernels_get()->pick(&part, tile, start);
        }
        w->tiled[i] = start;
        data[i] = tile;
    }
    const size_t at = (plane * p->rows + row) * p->columns + column;
    const size_t out_size = (size_t)p->sources[p->input_count + p->length - 1].size;
    run_program(p, data, rows, min_size(p->piece_columns, p->columns - column), w->slots,
                (char *)w->step->out[0] + at * out_size);
}

HOT static void run_pieces(const void *context, size_t first, size_t last, int worker) {
    worker_state w = {.step = context};
    const map_program *p = w.step->params;
    if (p->slot_count)
        w.slots = (char *)w.step->scratch + (size_t)worker * p->slot_count * p->slot_size;
    const size_t each = p->pieces_per_plane;
    walk at;
    for (walk_start(&at, &p->planes, first / each, div_up(last, each)); at.length; walk_next(&at))
        for (size_t i = 0; i < at.length; i++) {
            ptrdiff_t offsets[WALKER_OPERANDS];
            for (int k = 0; k < p->planes.operands; k++)
                offsets[k] = at.offset[k] + (ptrdiff_t)i * p->planes.strides[0][k];
            const size_t plane = at.position + i, start = plane * each;
            for (size_t piece = max_size(first, start); piece < min_size(last, start + each);
                 piece++)
                run_piece(&w, offsets, plane, piece - start);
        }
}

static ov_status_e run_shared(const step *s) {
    const map_program *p = s->params;
    parallel_for(s->threads, p->planes.count * p->pieces_per_plane, p->piece_cost, run_pieces, s);
    return OK;
}

HOT static ov_status_e run_single_piece(const step *s) {
    const map_program *p = s->params;
    piece_data data;
    for (size_t i = 0; i < p->input_count; i++) data[i] = s->in[i];
    run_program(p, data, p->rows, p->columns, s->scratch, s->out[0]);
    return OK;
}

static void start_walker(map_program *p, const node *n, const shape *const *shapes) {
    const shape *walked[WALKER_OPERANDS];
    int count = 0;
    for (size_t i = 0; i < n->in_count; i++) {
        const shape *s = shapes ? shapes[i] : &n->in[i]->shape;
        const bool single = shape_count(s) == 1;
        p->sources[i] = (source){.size = (ptrdiff_t)type_size(n->in[i]->type),
                                 .repeated = true,
                                 .flat = true,
                                 .walked = single ? -1 : count,
                                 .slot = NO_SLOT};
        if (!single) walked[count++] = s;
    }
    walker_broadcast(&p->planes, &n->out[0]->shape, walked, count);
}

/* Returns how many of the walker's axes make a row: several, if a plane would be tiny otherwise. */
static int choose_plane(map_program *p) {
    const walker *w = &p->planes;
    int axes = 1;
    p->columns = w->dims[0];
    while (w->count >= TILING_WORTH && axes + 1 < w->rank &&
           p->columns * w->dims[axes] <= SHORT_ROW)
        p->columns *= w->dims[axes++];
    p->rows = axes < w->rank ? w->dims[axes] : 1;
    return axes;
}

static void describe_input(map_program *p, source *from, int row_axes) {
    const walker *w = &p->planes;
    const ptrdiff_t along = w->strides[0][from->walked];
    const ptrdiff_t down = row_axes < w->rank ? w->strides[row_axes][from->walked] : 0;
    bool even = true; /* every step along a row is the same */
    for (int axis = 1; axis < row_axes; axis++)
        even &= w->strides[axis][from->walked] ==
                w->strides[axis - 1][from->walked] * (ptrdiff_t)w->dims[axis - 1];
    from->repeated = along == 0;
    from->row_stride = down * from->size;
    from->flat = even && (p->rows == 1 || down == along * (ptrdiff_t)p->columns);
    const bool gains =
        p->columns < (down ? TINY_ROW : SHORT_ROW) && p->rows * p->columns >= TILING_WORTH;
    if (from->flat || (even && !gains)) return;
    const size_t block = along ? w->dims[0] : 1;
    from->tile = (picking){block * (size_t)from->size, p->columns / block, .rows = 1};
    from->tile_stride = from->row_stride;
    from->slot = (int)p->slot_count++;
    from->row_stride = (ptrdiff_t)p->columns * from->size;
    from->repeated = false;
    from->flat = true;
}

/* The blocks that make a piece's tile, counted from its first. */
static ov_status_e index_tile(step *s, const map_program *p, source *from) {
    const size_t block = from->tile.block / (size_t)from->size, count = from->tile.count;
    int64_t *indices = step_alloc(s, count * p->piece_rows, sizeof *indices);
    if (!indices) return fail_no_memory();
    walk at;
    for (walk_start(&at, &p->planes, 0, p->columns); at.length; walk_next(&at))
        for (size_t i = 0; i < at.length; i += block)
            indices[(at.position + i) / block] = at.offset[from->walked] / (ptrdiff_t)block;
    const int64_t down = from->tile_stride / (ptrdiff_t)from->tile.block;
    for (size_t i = count; i < count * p->piece_rows; i++) indices[i] = indices[i - count] + down;
    from->tile.indices = indices;
    return OK;
}

/* A result takes a slot that nothing reads any more, which may be that of its own operand. */
static void assign_slots(map_program *p) {
    size_t last_read[PROGRAM_INPUTS + PROGRAM_LENGTH] = {0}, holder[PROGRAM_LENGTH];
    for (size_t i = 0; i < p->length; i++)
        for (int j = 0; j < p->program[i].kernel.arity; j++)
            last_read[p->program[i].operands[j]] = i;
    size_t used = 0;
    for (size_t i = 0; i < p->length; i++) {
        const size_t result = p->input_count + i;
        const ptrdiff_t size = (ptrdiff_t)type_size(p->program[i].kernel.to);
        size_t slot = 0;
        while (slot < used && last_read[holder[slot]] + (p->sources[holder[slot]].size != size) > i)
            slot++;
        p->sources[result] = (source){.size = size,
                                      .row_stride = (ptrdiff_t)p->columns * size,
                                      .flat = true,
                                      .slot = (int)(p->slot_count + slot)};
        if (i + 1 == p->length) break;
        holder[slot] = result;
        used = max_size(used, slot + 1);
    }
    p->slot_count += used;
}

static void cut_pieces(map_program *p, double element_cost) {
    const size_t limit = p->slot_count || element_cost > 0.5 ? PIECE : LONG_PIECE;
    p->piece_columns = min_size(p->columns, limit);
    p->piece_rows = min_size(p->rows, limit / p->piece_columns);
    /* Whole vectors, so that no piece but the last ends in a partial one. */
    if (p->piece_rows < p->rows && p->piece_rows > 16) p->piece_rows -= p->piece_rows % 16;
    p->pieces_across = div_up(p->columns, p->piece_columns);
    p->pieces_per_plane = p->pieces_across * div_up(p->rows, p->piece_rows);
    const size_t elements = p->piece_rows * p->piece_columns;
    p->piece_cost = 10 + element_cost * (double)elements;
    size_t widest = 0;
    for (size_t i = 0; i < p->input_count + p->length; i++)
        if (p->sources[i].slot != NO_SLOT) widest = max_size(widest, (size_t)p->sources[i].size);
    p->slot_size = round_up(elements * widest, MEM_ALIGNMENT);
}

ov_status_e map_program_prepare(step *s, const instruction *program, size_t length,
                                const shape *const *shapes) {
    const node *n = s->node;
    map_program *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    p->length = length;
    p->input_count = n->in_count;
    p->program = arena_copy(s->memory, program, length, sizeof *program);
    p->sources = step_alloc(s, n->in_count + length, sizeof *p->sources);
    if (!p->program || !p->sources) return fail_no_memory();
    double element_cost = 0;
    for (size_t i = 0; i < length; i++) {
        map_kernel_bind(&p->program[i].kernel);
        element_cost += p->program[i].kernel.cost;
    }
    start_walker(p, n, shapes);
    const int row_axes = choose_plane(p);
    for (size_t i = 0; i < n->in_count; i++)
        if (p->sources[i].walked >= 0) describe_input(p, &p->sources[i], row_axes);
    const bool tiled = p->slot_count > 0;
    assign_slots(p);
    cut_pieces(p, element_cost);
    for (size_t i = 0; i < n->in_count; i++)
        if (p->sources[i].slot != NO_SLOT) TRY(index_tile(s, p, &p->sources[i]));
    for (int axis = 0; axis <= row_axes; axis++) walker_remove_axis(&p->planes, 0);
    const bool single = p->planes.count * p->pieces_per_plane == 1;
    s->params = p;
    s->run = single && !tiled ? run_single_piece : run_shared;
    s->scratch_size = p->slot_count * p->slot_size * (single ? 1 : (size_t)s->threads);
    return OK;
}
