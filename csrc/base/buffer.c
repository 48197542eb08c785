#include "base/buffer.h"

#include <pthread.h>
#include <string.h>

enum { BLOCK = 4 << 10, FETCHED_AT_ONCE = 16 << 10 };

/* Such a file is read whole. The test build's is low, so that small models take both ways. */
#ifdef PYOV_FAULT_INJECTION
enum { SMALL_FILE = 4 << 10 };
#else
enum { SMALL_FILE = 1 << 20 };
#endif

typedef struct file_range {
    file *source;
    size_t offset;
    atomic_size_t missing; /* blocks */
    atomic_bool fetched[];
} file_range;

static pthread_mutex_t fetch_lock = PTHREAD_MUTEX_INITIALIZER;
static void lock_fetches(void) { pthread_mutex_lock(&fetch_lock); }
static void unlock_fetches(void) { pthread_mutex_unlock(&fetch_lock); }
static void hold_lock_across_fork(void) {
    pthread_atfork(lock_fetches, unlock_fetches, unlock_fetches);
}

ov_status_e buffer_borrow(void *data, size_t size, void (*release)(void *), void *owner,
                          buffer **out) {
    *out = mem_alloc(1, sizeof **out);
    if (!*out) {
        if (release) release(owner);
        return fail_no_memory();
    }
    **out =
        (buffer){.data = data, .size = size, .references = 1, .release = release, .owner = owner};
    return OK;
}

static void free_own_data(void *owner) {
    buffer *b = owner;
    mem_free_aligned(b->data, b->size);
    if (b->range) file_release(b->range->source);
    mem_free(b->range);
}

static ov_status_e create_owned(size_t size, page_use use, buffer **out) {
    void *data = mem_alloc_aligned(size, use);
    *out = NULL;
    if (!data) return fail(NOT_ALLOCATED, "out of memory for %zu bytes", size);
    const ov_status_e status = buffer_borrow(data, size, NULL, NULL, out);
    if (status != OK) {
        mem_free_aligned(data, size);
        return status;
    }
    (*out)->release = free_own_data;
    (*out)->owner = *out;
    return OK;
}

static _Thread_local size_t allowance = SIZE_MAX;

void buffer_set_allowance(size_t size) { allowance = size; }

ov_status_e buffer_create(size_t size, buffer **out) {
    *out = NULL;
    if (size > allowance)
        return fail(NOT_ALLOCATED, "the model expands to far more weights than its file holds");
    if (allowance != SIZE_MAX) allowance -= size;
    return create_owned(size, PAGES_DENSE, out);
}

ov_status_e buffer_create_zeroed(size_t size, buffer **out) {
    TRY(buffer_create(size, out));
    mem_zero_fresh((*out)->data, size);
    return OK;
}

static ov_status_e create_unfetched(file *source, size_t offset, size_t size, buffer **out) {
    const size_t blocks = div_up(size, BLOCK);
    *out = NULL;
    file_range *range = mem_zalloc(1, sizeof *range + blocks * sizeof *range->fetched);
    if (!range) return fail_no_memory();
    const ov_status_e status = create_owned(size, PAGES_SPARSE, out);
    if (status != OK) {
        mem_free(range);
        return status;
    }
    range->source = file_retain(source);
    range->offset = offset;
    range->missing = blocks;
    (*out)->range = range;
    return OK;
}

static ov_status_e read_whole(file *source, size_t size, buffer **out) {
    TRY(buffer_create(size, out));
    const ov_status_e status = file_read(source, 0, size, (*out)->data);
    if (status != OK) {
        buffer_release(*out);
        *out = NULL;
    }
    return status;
}

ov_status_e buffer_open(const char *path, buffer **out) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold_lock_across_fork);
    file *source;
    size_t size;
    *out = NULL;
    TRY(file_open(path, &source, &size));
    if (size > SMALL_FILE) file_watch(source);
    const ov_status_e status =
        size > SMALL_FILE ? create_unfetched(source, 0, size, out) : read_whole(source, size, out);
    file_release(source);
    return status;
}

ov_status_e buffer_slice(buffer *whole, uint64_t offset, uint64_t size, size_t alignment,
                         buffer **out) {
    *out = NULL;
    if (offset > whole->size || size > whole->size - offset)
        return fail(OUT_OF_BOUNDS,
                    "%" PRIu64 " bytes at offset %" PRIu64 " overrun the %zu that there are", size,
                    offset, whole->size);
    const bool resident = buffer_is_resident(whole);
    if (resident && size && ((uintptr_t)whole->data + offset) % max_size(alignment, 1) == 0)
        return buffer_borrow((char *)whole->data + offset, size, buffer_cleanup,
                             buffer_retain(whole), out);
    if (!resident && size > FETCHED_AT_ONCE)
        return create_unfetched(whole->range->source, whole->range->offset + offset, size, out);
    TRY(buffer_create(size, out));
    const ov_status_e status = buffer_read(whole, offset, size, (*out)->data);
    if (status != OK) {
        buffer_release(*out);
        *out = NULL;
    }
    return status;
}

buffer *buffer_retain(buffer *b) {
    if (b) b->references++;
    return b;
}

void buffer_release(buffer *b) {
    if (!b || --b->references) return;
    if (b->release) b->release(b->owner);
    mem_free(b);
}

void buffer_discard(buffer *b) {
    if (b->release == free_own_data && !b->range) mem_discard(b->data, b->size);
}

bool buffer_is_resident(const buffer *b) { return !b->range || b->range->missing == 0; }

static bool is_fetched(const buffer *b, size_t offset, size_t size) {
    if (buffer_is_resident(b) || size == 0) return true;
    for (size_t block = offset / BLOCK; block * BLOCK < offset + size; block++)
        if (!b->range->fetched[block]) return false;
    return true;
}

static ov_status_e fetch_blocks(buffer *b, size_t first, size_t last) {
    file_range *range = b->range;
    while (first < last) {
        size_t end = first;
        while (end < last && !range->fetched[end]) end++;
        const size_t from = first * BLOCK, size = min_size(end * BLOCK, b->size) - from;
        if (end > first)
            TRY(file_read(range->source, range->offset + from, size, (char *)b->data + from));
        for (size_t block = first; block < end; block++)
            atomic_store_explicit(&range->fetched[block], true, memory_order_release);
        range->missing -= end - first;
        first = end + 1;
    }
    return OK;
}

ov_status_e buffer_fetch(buffer *b, size_t offset, size_t size) {
    if (is_fetched(b, offset, size)) return OK;
    if (size == b->size) mem_make_dense(b->data, size);
    lock_fetches();
    const ov_status_e status = fetch_blocks(b, offset / BLOCK, div_up(offset + size, BLOCK));
    unlock_fetches();
    return status;
}

ov_status_e buffer_read(const buffer *b, size_t offset, size_t size, void *to) {
    if (!is_fetched(b, offset, size))
        return file_read(b->range->source, b->range->offset + offset, size, to);
    if (size) memcpy(to, (const char *)b->data + offset, size);
    return OK;
}

bool buffer_origin(const buffer *b, file_origin *out) {
    if (b->range) *out = file_origin_at(b->range->source, b->range->offset);
    return b->range != NULL;
}
