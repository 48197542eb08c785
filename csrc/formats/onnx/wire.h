/* Protobuf's wire format, read from a buffer that is fetched only where it is looked at. */
#pragma once

#include "base/buffer.h"

typedef struct span {
    size_t at, end; /* offsets in the file */
} span;

/* The first failure is kept in `status`, and after it there is nothing more to read. */
typedef struct wire {
    buffer *file;
    span fetched;
    ov_status_e status;
} wire;

typedef enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } wire_type;

typedef struct field {
    uint32_t number;
    wire_type type;
    span payload;
} field;

#define WIRE_FAIL(w, as, ...) \
    ((w)->status == OK ? (void)((w)->status = fail(as, __VA_ARGS__)) : (void)0)

static inline size_t span_size(span s) { return s.end - s.at; }

/* Takes the next field off the front of `message`. False at its end or after a failure. */
bool wire_next(wire *w, span *message, field *f);
/* Takes one number of `type` off the front of `from`, as its bits. */
uint64_t wire_take(wire *w, span *from, wire_type type);
/* The bytes of `s`, or NULL after a failure. */
const char *wire_bytes(wire *w, span s);

/* The contents of a field, which must have the matching wire type. */
int64_t field_int(wire *w, const field *f);
float field_float(wire *w, const field *f);
span field_message(wire *w, const field *f);
/* One or more numbers of a repeated field, packed or not, for wire_take. */
span field_numbers(wire *w, const field *f, wire_type type);
