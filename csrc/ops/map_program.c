/* The output is cut into planes (the walker's two inner axes), and those into pieces. A program
 * runs piece by piece, with its intermediate results in scratch slots that stay in L1. */
#include "ops/map_program.h"

#include <string.h>

#include "base/threads.h"

enum {
    PIECE = 2048,           /* elements, where pieces pass through slots */
    LONG_PIECE = 16384,     /* elements, where they do not */
    SHORT_ROW = 64,         /* rows shorter than this waste lanes... */
    ROWS_WORTH_TILING = 32, /* ...and this many pay for writing a tile */
    NO_SLOT = -1,
};

typedef struct source {
    ptrdiff_t size;       /* of an element */
    ptrdiff_t row_stride; /* in bytes */
    bool repeated;
    bool flat;  /* its rows continue one another, so a piece is one run */
    int walked; /* its operand of the walker; none if it is one element */
    int slot;   /* of a result, or of a tile: copies of the row that all rows share */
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

static void fill_tile(char *tile, const char *row, size_t row_size, size_t size) {
    memcpy(tile, row, row_size);
    for (size_t done = row_size; done < size; done *= 2)
        memcpy(tile + done, tile, min_size(done, size - done));
}

typedef struct worker_state {
    const step *step;
    char *slots;
    const char *tiled[PROGRAM_INPUTS]; /* the row that each tile holds */
} worker_state;

static void run_piece(worker_state *w, const ptrdiff_t *offsets, size_t plane, size_t piece) {
    const map_program *p = w->step->params;
    const size_t row = piece / p->pieces_across * p->piece_rows;
    const size_t column = piece % p->pieces_across * p->piece_columns;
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
        const size_t row_size = (size_t)from->row_stride;
        if (w->tiled[i] != data[i]) fill_tile(tile, data[i], row_size, p->piece_rows * row_size);
        w->tiled[i] = data[i];
        data[i] = tile;
    }
    const size_t at = (plane * p->rows + row) * p->columns + column;
    const size_t out_size = (size_t)p->sources[p->input_count + p->length - 1].size;
    run_program(p, data, min_size(p->piece_rows, p->rows - row),
                min_size(p->piece_columns, p->columns - column), w->slots,
                (char *)w->step->out[0] + at * out_size);
}

static void run_pieces(const void *context, size_t first, size_t last, int worker) {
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

static ov_status_e run_single_piece(const step *s) {
    const map_program *p = s->params;
    piece_data data;
    for (size_t i = 0; i < p->input_count; i++) data[i] = s->in[i];
    run_program(p, data, p->rows, p->columns, s->scratch, s->out[0]);
    return OK;
}

/* Takes the plane's two axes off the walker, and describes the inputs on them. */
static void describe_inputs(map_program *p, const node *n, const shape *const *shapes) {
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
    walker *w = &p->planes;
    walker_broadcast(w, &n->out[0]->shape, walked, count);
    p->columns = w->dims[0];
    p->rows = w->rank > 1 ? w->dims[1] : 1;
    for (size_t i = 0; i < n->in_count; i++) {
        source *from = &p->sources[i];
        if (from->walked < 0) continue;
        const ptrdiff_t along = w->strides[0][from->walked];
        const ptrdiff_t down = w->rank > 1 ? w->strides[1][from->walked] : 0;
        from->repeated = along == 0;
        from->row_stride = down * from->size;
        from->flat = p->rows == 1 || down == along * (ptrdiff_t)p->columns;
    }
    walker_remove_axis(w, 0);
    walker_remove_axis(w, 0);
}

/* Short rows that share an input's one row become one long run against a tile of that row. */
static void assign_tiles(map_program *p) {
    if (p->columns >= SHORT_ROW || p->rows < ROWS_WORTH_TILING) return;
    for (size_t i = 0; i < p->input_count; i++) {
        source *from = &p->sources[i];
        if (from->flat || from->repeated || from->row_stride) continue;
        from->slot = (int)p->slot_count++;
        from->row_stride = (ptrdiff_t)p->columns * from->size;
        from->flat = true;
    }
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
    describe_inputs(p, n, shapes);
    assign_tiles(p);
    const bool tiled = p->slot_count > 0;
    assign_slots(p);
    cut_pieces(p, element_cost);
    const bool single = p->planes.count * p->pieces_per_plane == 1;
    s->params = p;
    s->run = single && !tiled ? run_single_piece : run_shared;
    s->scratch_size = p->slot_count * p->slot_size * (single ? 1 : (size_t)s->threads);
    return OK;
}
