#include "loom/reduction.h"

#include <string.h>

enum { MOST_TERMS_IN_F32 = 64 };

void reducer_clear(reducer *r) {
    mem_free(r->scratch);
    *r = (reducer){0};
}

static void bind(map_kernel *k, map_function function, element_type from, element_type to) {
    if (k->run && k->function == function && k->from == from && k->to == to) return;
    *k = (map_kernel){
        .function = function, .arity = function == MAP_CONVERT ? 1 : 2, .from = from, .to = to};
    map_kernel_bind(k);
}

static void apply(const map_kernel *k, size_t count, const char *a, const char *b, char *out) {
    k->run(k, &(map_block){.rows = 1,
                           .columns = count,
                           .in = {a, b},
                           .repeated = {false, k->function == MAP_DIVIDE},
                           .out = out});
}

static element_type type_of_total(element_type type, const record *reduction) {
    if (!type_is_real(type) || type == F64) return type;
    return reduction->code != RECORD_MAX && reduction->length > MOST_TERMS_IN_F32 ? F64 : F32;
}

ov_status_e reducer_run(reducer *r, const loom *l, const record *reduction, const place *places,
                        char *out) {
    const type_shape *k = &l->kinds[reduction->payload[0]];
    const size_t terms = reduction->length - 1, count = shape_count(&k->shape);
    if (!terms || !count) return memset(out, 0, k->bytes), OK;
    const element_type wide = type_of_total(k->type, reduction);
    const size_t room = count * sizeof(double);
    TRY(mem_reserve(&r->scratch, &r->scratch_capacity, 3 * room, 1));
    char *aligned = r->scratch, *widened = aligned + room;
    char *total = wide == k->type ? out : widened + room;
    bind(&r->combine, reduction->code == RECORD_MAX ? MAP_MAXIMUM : MAP_ADD, wide, wide);
    if (wide != k->type) {
        bind(&r->widen, MAP_CONVERT, k->type, wide);
        bind(&r->narrow, MAP_CONVERT, wide, k->type);
    }
    for (size_t i = 0; i < terms; i++) {
        const char *term = places[reduction->payload[1 + i]].address;
        if ((uintptr_t)term & (type_size(k->type) - 1)) term = memcpy(aligned, term, k->bytes);
        if (wide != k->type) {
            apply(&r->widen, count, term, NULL, widened);
            term = widened;
        }
        if (i == 0)
            memcpy(total, term, type_bytes(wide, count));
        else
            apply(&r->combine, count, total, term, total);
    }
    if (reduction->code == RECORD_MEAN) {
        element_set_real(wide, widened, 0, (double)terms);
        bind(&r->divide, MAP_DIVIDE, wide, wide);
        apply(&r->divide, count, total, widened, total);
    }
    if (wide != k->type) apply(&r->narrow, count, total, NULL, out);
    return OK;
}
