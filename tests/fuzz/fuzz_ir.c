/* OpenVINO IR: the XML, a zero byte, and the weights. */
#include <stdio.h>
#include <string.h>

#include "base/checksum.h"
#include "formats/ir/ir.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const size_t length = strnlen((const char *)data, size);
    buffer *xml = buffer_of(data, length);
    buffer *weights = length < size ? buffer_of(data + length + 1, size - length - 1) : NULL;
    graph *g;
    if (ir_read(xml, weights, &g) == OK) exercise_model(g, checksum_bytes(0, data, size));
    buffer_release(xml);
    buffer_release(weights);
    return 0;
}

typedef struct span {
    size_t start, size;
} span;

/* What lies between an `open` and the next `close`, from a random place on; or nothing. */
static span find_between(const uint8_t *xml, size_t length, const char *open, char close,
                         uint64_t *state) {
    const size_t from = random_below(state, length);
    const uint8_t *start = memmem(xml + from, length - from, open, strlen(open));
    if (!start) return (span){0};
    start += strlen(open);
    const uint8_t *end = memchr(start, close, (size_t)(xml + length - start));
    return end ? (span){(size_t)(start - xml), (size_t)(end - start)} : (span){0};
}

/* The value of an attribute, most often of an op. */
static span find_value(const uint8_t *xml, size_t length, uint64_t *state) {
    span within = find_between(xml, length, "<data", '>', state);
    if (!within.size || random_below(state, 3) == 0) within = (span){0, length};
    const span found = find_between(xml + within.start, within.size, "=\"", '"', state);
    return (span){within.start + found.start, found.size};
}

/* One item of a list. */
static span narrow(const uint8_t *xml, span list, uint64_t *state) {
    if (!list.size) return list;
    size_t start = list.start + random_below(state, list.size), end = start;
    while (start > list.start && xml[start - 1] != ',') start--;
    while (end < list.start + list.size && xml[end] != ',') end++;
    return (span){start, end - start};
}

/* Changes one weight or attribute, or drops a tag. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    static const char *const words[] = {"f16",  "f32",    "f64",     "bf16", "boolean", "i4",
                                        "u4",   "u1",     "i8",      "u8",   "i32",     "i64",
                                        "u64",  "string", "dynamic", "?",    "...",     "",
                                        "true", "false",  "nan",     "1,1",  "2..5"};
    uint64_t state = seed;
    const size_t length = strnlen((const char *)data, size), way = random_below(&state, 12);
    if (!length || way == 0) return LLVMFuzzerMutate(data, size, capacity);
    if (way < 4 && length + 1 < size) {
        mutate_integers(data + length + 1, size - length - 1, &state);
        return size;
    }
    span old = find_value(data, length, &state);
    char text[64] = "";
    if (way == 4) {
        old = find_between(data, length, "\n", '\n', &state);
    } else if (way == 5) {
        const span other = find_value(data, length, &state);
        memcpy(text, data + other.start, min_size(other.size, sizeof text - 1));
    } else if (way < 8) {
        snprintf(text, sizeof text, "%s", words[random_below(&state, COUNT_OF(words))]);
    } else {
        old = narrow(data, old, &state);
        snprintf(text, sizeof text, "%" PRId64, random_edge(&state));
    }
    return replace_bytes(data, size, capacity, old.start, old.size, text, strlen(text));
}
