/* The memory of a parsed model: its arena, lists and symbols. */
#include "formats/onnx/model.h"

#include <string.h>

void *model_alloc(onnx_model *m, size_t count, size_t size) {
    void *block = arena_alloc(&m->memory, count, size);
    if (!block) WIRE_FAIL(&m->wire, NOT_ALLOCATED, "out of memory");
    return block;
}

bool list_grow(onnx_model *m, void *items, size_t *capacity, size_t size) {
    const size_t larger = *capacity ? 2 * *capacity : div_up(32, size);
    void *old, *block = model_alloc(m, larger, size);
    if (!block) return false;
    memcpy((void *)&old, items, sizeof old);
    if (old) memcpy(block, old, *capacity * size);
    memcpy(items, (const void *)&block, sizeof block);
    *capacity = larger;
    return true;
}

ov_status_e model_keep(onnx_model *m, buffer *b) {
    return arena_defer(&m->memory, buffer_cleanup, b);
}

/* Seeded by an address, so that a file cannot choose names that collide. */
static uint32_t hash_text(const char *text, size_t length) {
    uint64_t hash = (uintptr_t)&model_keep ^ length;
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        if (length - at >= 8)
            memcpy(&word, text + at, 8);
        else
            memcpy(&word, text + at, length - at);
        const __uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15u;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return (uint32_t)(hash ^ (hash >> 32));
}

static bool grow_buckets(onnx_model *m) {
    const size_t count = m->bucket_count ? 4 * m->bucket_count : 512;
    symbol **buckets = (symbol **)model_alloc(m, count, sizeof(symbol *));
    if (!buckets) return false;
    for (size_t i = 0; i < m->bucket_count; i++) {
        for (symbol *s = m->buckets[i], *next; s; s = next) {
            next = s->next;
            s->next = buckets[s->hash & (count - 1)];
            buckets[s->hash & (count - 1)] = s;
        }
    }
    m->buckets = buckets;
    m->bucket_count = count;
    return true;
}

symbol *symbol_intern(onnx_model *m, const char *text, size_t length) {
    if (!text || !length) return NULL;
    if (m->symbol_count == m->bucket_count && !grow_buckets(m)) return NULL;
    const uint32_t hash = hash_text(text, length);
    symbol **bucket = &m->buckets[hash & (m->bucket_count - 1)];
    for (symbol *s = *bucket; s; s = s->next)
        if (s->hash == hash && s->length == length && !memcmp(s->text, text, length)) return s;
    symbol *s = model_alloc(m, 1, sizeof *s + length + 1);
    if (!s) return NULL;
    memcpy(s->text, text, length);
    s->length = length;
    s->hash = hash;
    s->next = *bucket;
    *bucket = s;
    m->symbol_count++;
    return s;
}

void model_clear(onnx_model *m) { arena_clear(&m->memory); }
