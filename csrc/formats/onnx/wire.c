#include "formats/onnx/wire.h"

#include <string.h>

enum { READ_AHEAD = 4096, LONGEST_VARINT = 10 };

const char *wire_bytes(wire *w, span s) {
    if (w->status != OK) return NULL;
    if (s.at == s.end) return "";
    if (s.at < w->fetched.at || s.end > w->fetched.end) {
        w->fetched = (span){s.at, min_size(round_up(s.end, READ_AHEAD), w->file->size)};
        w->status = buffer_fetch(w->file, s.at, span_size(w->fetched));
        if (w->status != OK) return NULL;
    }
    return (const char *)w->file->data + s.at;
}

static span take_span(wire *w, span *from, uint64_t size) {
    if (size > span_size(*from)) {
        WIRE_FAIL(w, NETWORK_NOT_READ,
                  "the file is cut short or is not ONNX: expected %" PRIu64
                  " bytes at offset %zu, but only %zu remain",
                  size, from->at, span_size(*from));
        from->at = from->end;
        return *from;
    }
    from->at += size;
    return (span){from->at - size, from->at};
}

static uint64_t take_varint(wire *w, span *from) {
    const size_t limit = min_size(span_size(*from), LONGEST_VARINT);
    const uint8_t *bytes = (const uint8_t *)wire_bytes(w, (span){from->at, from->at + limit});
    uint64_t x = 0;
    for (size_t i = 0; bytes && i < limit; i++) {
        x |= (uint64_t)(bytes[i] & 0x7f) << (7 * i);
        if (bytes[i] < 0x80) {
            from->at += i + 1;
            return x;
        }
    }
    WIRE_FAIL(w, NETWORK_NOT_READ,
              "the file is cut short or is not ONNX: the number at offset %zu has no end",
              from->at);
    from->at = from->end;
    return 0;
}

uint64_t wire_take(wire *w, span *from, wire_type type) {
    if (type == WIRE_VARINT) return take_varint(w, from);
    const size_t size = type == WIRE_FIXED32 ? 4 : 8;
    const char *bytes = wire_bytes(w, take_span(w, from, size));
    uint64_t bits = 0;
    if (bytes) memcpy(&bits, bytes, size);
    return bits;
}

bool wire_next(wire *w, span *message, field *f) {
    if (message->at == message->end || w->status != OK) return false;
    const size_t start = message->at;
    const uint64_t key = take_varint(w, message);
    *f = (field){(uint32_t)(key >> 3), (wire_type)(key & 7), *message};
    if (key >= 8 && key <= UINT32_MAX && f->type == WIRE_BYTES) {
        f->payload = take_span(w, message, take_varint(w, message));
    } else if (key >= 8 && key <= UINT32_MAX &&
               (f->type == WIRE_VARINT || f->type == WIRE_FIXED32 || f->type == WIRE_FIXED64)) {
        (void)wire_take(w, message, f->type);
        f->payload.end = message->at;
    } else {
        WIRE_FAIL(w, NETWORK_NOT_READ,
                  "the file is damaged or is not ONNX: expected a protobuf field at offset %zu",
                  start);
    }
    return w->status == OK;
}

static span payload_of(wire *w, const field *f, wire_type type) {
    if (f->type == type) return f->payload;
    WIRE_FAIL(w, NETWORK_NOT_READ,
              "the file is damaged or is not ONNX: field %" PRIu32
              " at offset %zu has wire type %d, expected %d",
              f->number, f->payload.at, (int)f->type, (int)type);
    return (span){0};
}

int64_t field_int(wire *w, const field *f) {
    span s = payload_of(w, f, WIRE_VARINT);
    return (int64_t)take_varint(w, &s);
}

float field_float(wire *w, const field *f) {
    span s = payload_of(w, f, WIRE_FIXED32);
    const uint32_t bits = (uint32_t)wire_take(w, &s, WIRE_FIXED32);
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

span field_message(wire *w, const field *f) { return payload_of(w, f, WIRE_BYTES); }

span field_numbers(wire *w, const field *f, wire_type type) {
    return f->type == WIRE_BYTES ? f->payload : payload_of(w, f, type);
}
