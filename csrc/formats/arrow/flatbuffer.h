/* As much of FlatBuffers as Arrow's tensor messages need. Places are offsets from the start. */
#pragma once

#include "base/sink.h"

/* Reading never leaves the bytes. The first failure is kept in `status`, with a message that names
 * the field, and everything reads as absent from then on. Place 0 stands for an absent object. */
typedef struct flat_reader {
    const char *bytes;
    size_t size;
    ov_status_e status;
} flat_reader;

/* Records a failure unless there is one already. */
#define flat_refuse(r, ...) \
    ((r)->status == OK ? (void)((r)->status = fail(NETWORK_NOT_READ, __VA_ARGS__)) : (void)0)

/* A signed integer of 1 to 8 bytes, and the object that an offset at `at` points to. */
int64_t flat_int_at(flat_reader *r, size_t at, size_t size, const char *field);
size_t flat_follow(flat_reader *r, size_t at, const char *field);

/* Where a table keeps a slot, or 0. */
size_t flat_slot(flat_reader *r, size_t table, int slot, bool required, const char *field);
/* 0 if it is absent. */
int64_t flat_int(flat_reader *r, size_t table, int slot, size_t size, const char *field);
/* A table that must be there. */
size_t flat_table(flat_reader *r, size_t table, int slot, const char *field);
/* The place of a vector's first item, and through `count` how many of `size` bytes there are. */
size_t flat_vector(flat_reader *r, size_t table, int slot, bool required, size_t size,
                   const char *field, size_t *count);
/* "" if it is absent. */
const char *flat_string(flat_reader *r, size_t table, int slot, const char *field);

/* Writing goes to a sink in memory, with parents before their children. Each object is made for the
 * place of the offset that is to point at it. */
enum { FLAT_SLOT_SIZE = 16 }; /* room for any scalar, offset or struct of ours */

/* Gives the place of slot 0; the others follow. Slots start as 0, and `absent` has a bit for each
 * that is left out. */
size_t flat_add_table(sink *s, size_t from, int slots, unsigned absent);
static inline size_t flat_place(size_t table, int slot) {
    return table + (size_t)slot * FLAT_SLOT_SIZE;
}
/* Gives the place of the first item. */
size_t flat_add_vector(sink *s, size_t from, const void *items, size_t count, size_t size);
void flat_add_string(sink *s, size_t from, const char *text);
void flat_set(sink *s, size_t at, const void *data, size_t size);
static inline void flat_set_int(sink *s, size_t table, int slot, int64_t x) {
    flat_set(s, flat_place(table, slot), &x, sizeof x);
}
