#include "base/arena.h"

#include <string.h>

enum { ALIGNMENT = 16, FIRST_BLOCK = 2 << 10, LARGEST_BLOCK = 64 << 10 };

typedef struct arena_block {
    struct arena_block *previous;
    _Alignas(ALIGNMENT) char bytes[];
} arena_block;

typedef struct arena_cleanup {
    struct arena_cleanup *previous;
    void (*release)(void *);
    void *object;
} arena_cleanup;

static char *add_block(arena *a, size_t size) {
    arena_block *block = mem_alloc(1, sizeof *block + size);
    if (!block) return NULL;
    block->previous = a->blocks;
    a->blocks = block;
    return block->bytes;
}

static void *take(arena *a, size_t count, size_t size) {
    size_t bytes;
    if (!checked_mul(count, size, &bytes) || bytes > PTRDIFF_MAX / 2) return NULL;
#ifdef PYOV_FAULT_INJECTION
    return add_block(a, bytes); /* so that each can fail, and sanitizers see its end */
#endif
    bytes = round_up(max_size(bytes, 1), ALIGNMENT);
    if (bytes > a->left) {
        const size_t block_size = min_size(max_size(2 * a->block_size, FIRST_BLOCK), LARGEST_BLOCK);
        if (bytes > block_size / 4) return add_block(a, bytes);
        char *block = add_block(a, block_size);
        if (!block) return NULL;
        a->next = block;
        a->left = a->block_size = block_size;
    }
    a->left -= bytes;
    a->next += bytes;
    return a->next - bytes;
}

void *arena_alloc(arena *a, size_t count, size_t size) {
    void *items = take(a, count, size);
    return items ? memset(items, 0, count * size) : NULL;
}

void *arena_copy(arena *a, const void *items, size_t count, size_t size) {
    void *copy = take(a, count, size);
    return copy && count && size ? memcpy(copy, items, count * size) : copy;
}

char *arena_text(arena *a, const char *text, size_t length) {
    char *copy = take(a, length + 1, 1);
    if (!copy) return NULL;
    if (length) memcpy(copy, text, length);
    copy[length] = 0;
    return copy;
}

ov_status_e arena_defer(arena *a, void (*release)(void *), void *object) {
    arena_cleanup *cleanup = take(a, 1, sizeof *cleanup);
    if (!cleanup) {
        release(object);
        return fail_no_memory();
    }
    *cleanup = (arena_cleanup){a->cleanups, release, object};
    a->cleanups = cleanup;
    return OK;
}

void arena_clear(arena *a) {
    for (arena_cleanup *c = a->cleanups; c; c = c->previous) c->release(c->object);
    for (arena_block *block = a->blocks; block;) {
        arena_block *previous = block->previous;
        mem_free(block);
        block = previous;
    }
    *a = (arena){0};
}
