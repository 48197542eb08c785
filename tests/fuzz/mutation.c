/* Changes that keep a file's structure, so that most inputs get past the parser. */
#include <string.h>

#include "fuzz.h"

size_t random_below(uint64_t *state, size_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % limit;
}

int64_t random_edge(uint64_t *state) {
    static const int bits[] = {4, 6, 7, 8, 15, 16, 20, 24, 30, 31, 32, 40, 47, 48, 61, 62, 63};
    if (random_below(state, 2)) return (int64_t)random_below(state, 13) - 3;
    const uint64_t power = UINT64_C(1) << bits[random_below(state, COUNT_OF(bits))];
    const uint64_t near = power + random_below(state, 3) - 1;
    return (int64_t)(random_below(state, 3) ? near : -near);
}

void mutate_integers(uint8_t *data, size_t size, uint64_t *state) {
    const int64_t x = random_edge(state);
    const size_t width = size >= sizeof x && random_below(state, 4) ? sizeof x : sizeof(int32_t);
    if (size >= width) memcpy(data + random_below(state, size / width) * width, &x, width);
}

size_t varint_write(uint8_t *to, uint64_t x) {
    size_t length = 0;
    for (; x >= 0x80; x >>= 7) to[length++] = (uint8_t)(x | 0x80);
    to[length++] = (uint8_t)x;
    return length;
}

size_t replace_bytes(uint8_t *data, size_t size, size_t capacity, size_t at, size_t removed,
                     const void *added, size_t added_size) {
    if (size - removed + added_size > capacity) return size;
    memmove(data + at + added_size, data + at + removed, size - at - removed);
    memmove(data + at, added, added_size);
    return size - removed + added_size;
}
