#include "formats/blocks.h"

ov_status_e blocks_append(block_table *blocks, block b) {
    const ov_status_e status =
        mem_reserve(&blocks->items, &blocks->capacity, blocks->count + 1, sizeof b);
    if (status == OK)
        blocks->items[blocks->count++] = b;
    else
        buffer_release(b.storage);
    return status;
}

void blocks_clear(block_table *blocks) {
    for (size_t i = 0; i < blocks->count; i++) buffer_release(blocks->items[i].storage);
    mem_free(blocks->items);
    mem_free(blocks->slots);
    *blocks = (block_table){0};
}

/* The slot that holds a block, or the empty one where it belongs. */
static size_t *find_slot(const block_table *blocks, const buffer *storage, size_t size) {
    size_t at = (size_t)(((uint64_t)(uintptr_t)storage * 0x9e3779b97f4a7c15) >> 32);
    for (;; at++) {
        size_t *slot = &blocks->slots[at % blocks->slot_count];
        if (!*slot) return slot;
        const block *b = &blocks->items[*slot - 1];
        if (b->storage == storage && b->size == size) return slot;
    }
}

ov_status_e blocks_find(block_table *blocks, buffer *storage, size_t size, size_t *index) {
    if (blocks->count * 2 >= blocks->slot_count) {
        const size_t count = blocks->count * 4 + 64;
        size_t *slots = mem_zalloc(count, sizeof *slots);
        if (!slots) return fail_no_memory();
        mem_free(blocks->slots);
        blocks->slots = slots;
        blocks->slot_count = count;
        for (size_t i = 0; i < blocks->count; i++)
            *find_slot(blocks, blocks->items[i].storage, blocks->items[i].size) = i + 1;
    }
    size_t *slot = find_slot(blocks, storage, size);
    if (!*slot) {
        TRY(blocks_append(blocks, (block){.storage = buffer_retain(storage), .size = size}));
        *slot = blocks->count;
    }
    *index = *slot - 1;
    return OK;
}
