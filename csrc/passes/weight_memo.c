#include "passes/weight_memo.h"

enum { BUCKETS = 1021 };

/* A constant, apart from any graph. */
typedef struct held_constant {
    buffer *storage;
    element_type type;
    shape shape;
} held_constant;

typedef struct entry {
    struct entry *next;
    int form;
    held_constant stored, weights, table;
} entry;

typedef struct weight_memo {
    arena memory;
    entry *buckets[BUCKETS];
} weight_memo;

static entry **bucket_of(weight_memo *memo, const value *stored) {
    return &memo->buckets[(uintptr_t)stored->storage % BUCKETS];
}

static value *add_held(graph *g, const held_constant *c) {
    return graph_add_constant(g, c->type, &c->shape, c->storage);
}

packed_weights weight_memo_recall(pass_context *context, graph *g, const value *stored, int form) {
    for (const entry *e = context->memo ? *bucket_of(context->memo, stored) : NULL; e; e = e->next)
        if (e->stored.storage == stored->storage && e->form == form &&
            e->stored.type == stored->type && shape_equal(&e->stored.shape, &stored->shape))
            return (packed_weights){add_held(g, &e->weights), add_held(g, &e->table)};
    return (packed_weights){0};
}

static held_constant hold(const value *v) {
    return (held_constant){buffer_retain(v->storage), v->type, v->shape};
}

void weight_memo_keep(pass_context *context, graph *g, const value *stored, int form,
                      packed_weights made) {
    if (g->status != OK) return;
    if (!context->memo) context->memo = mem_zalloc(1, sizeof *context->memo);
    entry *e = context->memo ? arena_alloc(&context->memo->memory, 1, sizeof *e) : NULL;
    if (!e) {
        graph_fail(g, fail_no_memory());
        return;
    }
    entry **bucket = bucket_of(context->memo, stored);
    *e = (entry){*bucket, form, hold(stored), hold(made.weights), hold(made.table)};
    *bucket = e;
}

void weight_memo_free(weight_memo *memo) {
    if (!memo) return;
    for (size_t i = 0; i < BUCKETS; i++) {
        for (const entry *e = memo->buckets[i]; e; e = e->next) {
            buffer_release(e->stored.storage);
            buffer_release(e->weights.storage);
            buffer_release(e->table.storage);
        }
    }
    arena_clear(&memo->memory);
    mem_free(memo);
}
