#include "base/checksum.h"

#include <string.h>

/* A piece is hashed while it is still in cache from being read. */
enum { LANES = 4, STRIPE = LANES * 16, PIECE = 1 << 18 };

/* The fractions of the square roots of 3, 5, 7 and 11. */
static const uint64_t salts[LANES] = {0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
                                      0x510e527fade682d1};

/* The sums keep a zero factor from erasing the state or the other word. */
static inline uint64_t absorb(uint64_t state, uint64_t a, uint64_t b) {
    const unsigned __int128 product = (unsigned __int128)a * (b ^ state);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + (state + a) + (b << 32 | b >> 32);
}

static inline void absorb_stripe(uint64_t *lanes, const char *stripe) {
#pragma GCC unroll 4
    for (size_t i = 0; i < LANES; i++) {
        uint64_t words[2];
        memcpy(words, stripe + i * sizeof words, sizeof words);
        lanes[i] = absorb(lanes[i], words[0] ^ salts[i], words[1]);
    }
}

uint64_t checksum_bytes(uint64_t seed, const void *data, size_t size) {
    uint64_t lanes[LANES];
    for (size_t i = 0; i < LANES; i++) lanes[i] = seed + salts[LANES - 1 - i];
    const char *at = data;
    size_t left = size;
    for (; left >= STRIPE; left -= STRIPE, at += STRIPE) absorb_stripe(lanes, at);
    char last[STRIPE] = {0};
    if (left) memcpy(last, at, left);
    absorb_stripe(lanes, last);
    uint64_t sum = size;
    for (size_t i = 0; i < LANES; i++) sum = absorb(sum, salts[i], lanes[i]);
    return sum;
}

ov_status_e checksum_buffer(const buffer *from, size_t offset, size_t size, void *copy,
                            uint64_t *out) {
    const bool in_place = !copy && buffer_is_resident(from);
    char *staging = NULL;
    if (!copy && !in_place) {
        staging = mem_alloc(min_size(size, PIECE), 1);
        if (!staging) return fail_no_memory();
    }
    ov_status_e status = OK;
    *out = 0;
    for (size_t done = 0; done < size && status == OK; done += PIECE) {
        const size_t part = min_size(size - done, PIECE);
        char *piece = in_place ? (char *)from->data + offset + done
                      : copy   ? (char *)copy + done
                               : staging;
        if (!in_place) status = buffer_read(from, offset + done, part, piece);
        if (status == OK) *out = checksum_bytes(*out, piece, part);
    }
    mem_free(staging);
    return status;
}
