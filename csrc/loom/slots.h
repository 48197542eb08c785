/* Memory for single values. A slot that is given back is the next to be taken for its kind, while
 * it is still in the cache. A zeroed pool is ready for slots_reset. */
#pragma once

#include <string.h>

#include "loom/loom.h"

enum { SLOT_CHUNKS = 48 }; /* each is as large as all before it */

typedef struct slot_pool {
    char **vacant; /* by kind: a list, linked through the slots themselves */
    struct {
        char *data;
        size_t size;
    } chunks[SLOT_CHUNKS];
    size_t chunk, used;      /* where new slots come from */
    size_t taken, allocated; /* bytes, since the last reset and in all */
} slot_pool;

/* Takes all slots back, and keeps their memory. */
MUST_USE ov_status_e slots_reset(slot_pool *p, size_t kind_count);
void slots_clear(slot_pool *p);

MUST_USE ov_status_e slots_take_new(slot_pool *p, size_t bytes, char **slot);

MUST_USE static inline ov_status_e slots_take(slot_pool *p, const loom *l, uint32_t kind,
                                              char **slot) {
    *slot = p->vacant[kind];
    if (!*slot) return slots_take_new(p, l->kinds[kind].bytes, slot);
    memcpy(&p->vacant[kind], *slot, sizeof(char *));
    return OK;
}

static inline void slots_give_back(slot_pool *p, uint32_t kind, char *slot) {
    memcpy(slot, &p->vacant[kind], sizeof(char *));
    p->vacant[kind] = slot;
}
