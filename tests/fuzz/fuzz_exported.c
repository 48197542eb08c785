/* Exported models, with their checksums put right, and the bare encodings of their source and
 * compiled graphs. */
#include <string.h>

#include "base/checksum.h"
#include "formats/archive/archive.h"
#include "formats/archive/coding.h"
#include "fuzz.h"

/* The header, in words of 64 bits. Each part starts with its index's offset, size and checksum. */
enum { SOURCE_PART = 2, OPTIMIZED_PART = 7, HEADER_CHECKSUM = 12, HEADER_SIZE = 13 * 8 };

static bool is_whole_file(const uint8_t *data, size_t size) {
    return size >= HEADER_SIZE && memcmp(data, "\x89PYOV", 5) == 0;
}

/* Puts the index's checksum right. Gives the tag that it starts with, or NULL. */
static const char *seal_part(buffer *file, uint64_t *part) {
    if (part[0] < HEADER_SIZE || part[0] > file->size || part[1] > file->size - part[0])
        return NULL;
    const unsigned char *index = (unsigned char *)file->data + part[0];
    part[2] = checksum_bytes(0, index, part[1]);
    return decode_text(&(cursor){.at = index, .end = index + part[1]});
}

static void read_file(buffer *file, uint64_t seed) {
    uint64_t *header = file->data;
    seal_part(file, header + SOURCE_PART);
    const char *tag = seal_part(file, header + OPTIMIZED_PART);
    header[HEADER_CHECKSUM] = checksum_bytes(0, header, HEADER_CHECKSUM * sizeof *header);
    archive a = {0};
    const ov_status_e status = archive_read(file, tag, &a);
    if (status == OK && a.optimized)
        exercise_compiled(a.source, a.optimized, seed);
    else if (status == OK)
        exercise_model(graph_retain(a.source), seed);
    archive_release(&a);
}

static bool decodes(const uint8_t *data, size_t size, bool compiled, graph **g) {
    return decode_graph(&(cursor){.at = data, .end = data + size}, &(block_table){0}, compiled,
                        g) == OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint64_t seed = checksum_bytes(0, data, size);
    graph *g;
    if (is_whole_file(data, size)) {
        buffer *file = buffer_of(data, size);
        read_file(file, seed);
        buffer_release(file);
    } else if (seed % 4 && decodes(data, size, false, &g)) {
        exercise_model(g, seed);
    } else if (decodes(data, size, true, &g)) {
        exercise_compiled(g, g, seed);
        graph_release(g);
    }
    return 0;
}

/* Replaces a small number, since larger bytes are mostly names. A file has offsets to keep. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    uint64_t state = seed;
    if (size < 8 || random_below(&state, 4) == 0) return LLVMFuzzerMutate(data, size, capacity);
    size_t at = random_below(&state, size);
    for (int tries = 0; tries < 8 && (data[at] >= 64 || (!data[at] && tries < 2)); tries++)
        at = random_below(&state, size);
    const int64_t x = random_edge(&state);
    if (at + sizeof x <= size && memcmp(data + at + 1, "\0\0\0\0\0\0", sizeof x - 1) == 0) {
        memcpy(data + at, &x, sizeof x);
        return size;
    }
    uint8_t bytes[LONGEST_VARINT];
    const size_t length = varint_write(bytes, (uint64_t)x << 1 ^ (x < 0 ? UINT64_MAX : 0));
    if (length > 1 && random_below(&state, 2) && !is_whole_file(data, size))
        return replace_bytes(data, size, capacity, at, 1, bytes, length);
    data[at] = (uint8_t)random_below(&state, 24);
    return size;
}
