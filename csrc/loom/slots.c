#include "loom/slots.h"

enum { FIRST_CHUNK = 64 << 10 };

ov_status_e slots_reset(slot_pool *p, size_t kind_count) {
    if (!p->vacant) p->vacant = mem_alloc(kind_count, sizeof(char *));
    if (!p->vacant) return fail_no_memory();
    memset(p->vacant, 0, kind_count * sizeof(char *));
    p->chunk = p->used = p->taken = 0;
    return OK;
}

void slots_clear(slot_pool *p) {
    for (size_t i = 0; i < SLOT_CHUNKS; i++) mem_free_aligned(p->chunks[i].data, p->chunks[i].size);
    mem_free(p->vacant);
    *p = (slot_pool){0};
}

ov_status_e slots_take_new(slot_pool *p, size_t bytes, char **slot) {
    const size_t alignment = bytes >= MEM_ALIGNMENT ? MEM_ALIGNMENT : sizeof(char *);
    bytes = (max_size(bytes, 1) + alignment - 1) & -alignment;
    p->used = (p->used + alignment - 1) & -alignment;
    while (p->chunks[p->chunk].data && p->used + bytes > p->chunks[p->chunk].size) {
        p->chunk++;
        p->used = 0;
    }
    if (!p->chunks[p->chunk].data) {
        const size_t size = max_size(max_size(FIRST_CHUNK, p->allocated), bytes);
        p->chunks[p->chunk].data = mem_alloc_aligned(size, PAGES_DENSE);
        if (!p->chunks[p->chunk].data) return fail_no_memory();
        p->allocated += p->chunks[p->chunk].size = size;
    }
    *slot = p->chunks[p->chunk].data + p->used;
    p->used += bytes;
    p->taken += bytes;
    return OK;
}
