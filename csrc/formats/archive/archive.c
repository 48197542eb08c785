#include "formats/archive/archive.h"

#include <string.h>
#include <time.h>

#include "base/checksum.h"
#include "formats/archive/coding.h"

enum { VERSION = 1, SOURCE = 0, OPTIMIZED, PART_COUNT };

static const char magic[8] = "\x89PYOV\r\n\x1a";

/* A graph's index, which lists its blocks and then encodes it, and the range of those blocks. */
typedef struct part {
    uint64_t index_offset, index_size, index_checksum;
    uint64_t weights_offset, weights_size;
} part;

typedef struct header {
    char magic[8];
    uint32_t version;
    uint16_t precision, unoptimized;
    part parts[PART_COUNT]; /* one that is absent has an empty index */
    uint64_t checksum;      /* of the fields above */
} header;

static uint64_t header_checksum(const header *h) {
    return checksum_bytes(0, h, offsetof(header, checksum));
}

typedef struct writer {
    block_table blocks;
    size_t first_block[PART_COUNT + 1];
    sink graphs[PART_COUNT], indices[PART_COUNT];
} writer;

static ov_status_e build_index(writer *w, int which, const char *tag, part *p) {
    sink *index = &w->indices[which];
    encode_text(index, tag);
    encode_number(index, w->first_block[which + 1] - w->first_block[which]);
    for (size_t i = w->first_block[which]; i < w->first_block[which + 1]; i++) {
        block *b = &w->blocks.items[i];
        TRY(checksum_buffer(b->storage, 0, b->size, NULL, &b->checksum));
        encode_number(index, p->weights_size);
        encode_number(index, b->size);
        encode_number(index, b->checksum);
        p->weights_size += round_up(b->size, MEM_ALIGNMENT);
    }
    sink_write(index, w->graphs[which].bytes, w->graphs[which].used);
    TRY(index->status);
    p->index_size = index->used;
    p->index_checksum = checksum_bytes(0, index->bytes, index->used);
    return OK;
}

static ov_status_e write_parts(writer *w, sink *out, const archive *a, const char *tag,
                               bool with_source) {
    header h = {.version = VERSION, .precision = a->precision, .unoptimized = a->unoptimized};
    memcpy(h.magic, magic, sizeof magic);
    const graph *graphs[PART_COUNT] = {a->source, a->optimized};
    uint64_t end = round_up(sizeof h, MEM_ALIGNMENT);
    for (int i = 0; i < PART_COUNT && graphs[i]; i++) {
        encode_graph(&w->graphs[i], graphs[i], &w->blocks);
        TRY(w->graphs[i].status);
        w->first_block[i + 1] = w->blocks.count;
        if (i == SOURCE && !with_source) continue;
        part *p = &h.parts[i];
        TRY(build_index(w, i, i == SOURCE ? NULL : tag, p));
        p->index_offset = end;
        p->weights_offset = end + round_up(p->index_size, MEM_ALIGNMENT);
        end = p->weights_offset + p->weights_size;
    }
    h.checksum = header_checksum(&h);
    sink_expect(out, end);
    sink_write(out, &h, sizeof h);
    sink_align(out, MEM_ALIGNMENT);
    for (int i = 0; i < PART_COUNT; i++) {
        if (!h.parts[i].index_size) continue;
        sink_write(out, w->indices[i].bytes, w->indices[i].used);
        sink_align(out, MEM_ALIGNMENT);
        for (size_t j = w->first_block[i]; j < w->first_block[i + 1]; j++) {
            sink_copy(out, w->blocks.items[j].storage, 0, w->blocks.items[j].size);
            sink_align(out, MEM_ALIGNMENT);
        }
    }
    return OK;
}

void archive_write(sink *out, const archive *a, const char *tag, bool with_source) {
    if (out->status != OK) return;
    writer w = {0};
    sink_fail(out, write_parts(&w, out, a, tag, with_source));
    blocks_clear(&w.blocks);
    for (int i = 0; i < PART_COUNT; i++) {
        sink_close(&w.graphs[i]);
        sink_close(&w.indices[i]);
    }
}

typedef struct reader {
    buffer *bytes;
    header header;
    block_table blocks;
    void *index;    /* of the part being read */
    buffer *packed; /* the optimised part's weights, if they had to be copied */
} reader;

static ov_status_e damaged(const char *what) {
    return fail(NETWORK_NOT_READ, "the exported model is damaged or cut short, in its %s", what);
}

static bool within(uint64_t offset, uint64_t size, uint64_t limit) {
    return offset <= limit && size <= limit - offset;
}

static ov_status_e read_header(reader *r) {
    header *h = &r->header;
    if (r->bytes->size) TRY(buffer_read(r->bytes, 0, min_size(r->bytes->size, sizeof *h), h));
    if (memcmp(h->magic, magic, sizeof magic) != 0)
        return fail(NETWORK_NOT_READ, "this is not a model that pyov exported; ONNX and IR files "
                                      "are read or compiled, and OpenVINO's blobs cannot be used");
    if (h->version > VERSION)
        return fail(NETWORK_NOT_READ,
                    "the exported model has format version %" PRIu32
                    ", and this release reads up to %d",
                    h->version, VERSION);
    if (h->checksum != header_checksum(h) || (h->precision != F32 && h->precision != BF16))
        return damaged("header");
    return OK;
}

static ov_status_e read_index(reader *r, const part *p, cursor *c) {
    if (!p->index_size || !within(p->index_offset, p->index_size, r->bytes->size))
        return damaged("graph");
    mem_free(r->index);
    r->index = mem_alloc(p->index_size, 1);
    if (!r->index) return fail_no_memory();
    TRY(buffer_read(r->bytes, p->index_offset, p->index_size, r->index));
    if (checksum_bytes(0, r->index, p->index_size) != p->index_checksum) return damaged("graph");
    *c = (cursor){.at = r->index, .end = (unsigned char *)r->index + p->index_size};
    return within(p->weights_offset, p->weights_size, r->bytes->size) ? OK : damaged("weights");
}

/* Reads the next entry of a list of blocks, which follow one another from `*end` on. */
static ov_status_e read_block(cursor *c, const part *p, uint64_t *end, block *b) {
    *b = (block){.offset = decode_number(c)};
    b->size = decode_number(c);
    b->checksum = decode_number(c);
    if (c->damaged || b->offset < *end || b->offset % MEM_ALIGNMENT ||
        !within(b->offset, b->size, p->weights_size))
        return damaged("list of weights");
    *end = b->offset + b->size;
    return OK;
}

static ov_status_e verify(const block *b, const buffer *from, size_t offset, void *copy) {
    uint64_t checksum;
    TRY(checksum_buffer(from, offset, b->size, copy, &checksum));
    return checksum == b->checksum ? OK : damaged("weights");
}

/* The source's weights stay in the file. */
static ov_status_e read_source(reader *r, graph **out) {
    const part *p = &r->header.parts[SOURCE];
    if (!p->index_size)
        return fail(NETWORK_NOT_READ, "this is an entry of a cache, not an exported model");
    cursor c;
    TRY(read_index(r, p, &c));
    decode_text(&c);
    uint64_t end = 0;
    for (size_t left = decode_count(&c); left; left--) {
        block b;
        TRY(read_block(&c, p, &end, &b));
        TRY(buffer_slice(r->bytes, p->weights_offset + b.offset, b.size, sizeof(int64_t),
                         &b.storage));
        TRY(blocks_append(&r->blocks, b));
    }
    return decode_graph(&c, &r->blocks, false, out);
}

/* Packed weights are all needed at once, so they are checked on their way into one allocation. */
static ov_status_e read_optimized(reader *r, const char *tag, graph **out) {
    const part *p = &r->header.parts[OPTIMIZED];
    cursor c;
    TRY(read_index(r, p, &c));
    const char *written = decode_text(&c);
    if (!written || strcmp(written, tag) != 0)
        return fail(NETWORK_NOT_READ, "the optimised graph is another build's");
    const bool in_place = buffer_is_resident(r->bytes) &&
                          ((uintptr_t)r->bytes->data + p->weights_offset) % MEM_ALIGNMENT == 0;
    if (!in_place) TRY(buffer_create(p->weights_size, &r->packed));
    uint64_t end = 0;
    for (size_t left = decode_count(&c); left; left--) {
        block b;
        TRY(read_block(&c, p, &end, &b));
        const uint64_t in_file = p->weights_offset + b.offset;
        TRY(verify(&b, r->bytes, in_file, in_place ? NULL : (char *)r->packed->data + b.offset));
        TRY(buffer_slice(in_place ? r->bytes : r->packed, in_place ? in_file : b.offset, b.size,
                         MEM_ALIGNMENT, &b.storage));
        TRY(blocks_append(&r->blocks, b));
    }
    return decode_graph(&c, &r->blocks, true, out);
}

static ov_status_e list_blocks(const graph *g, block_table *blocks) {
    sink unused = {0};
    encode_graph(&unused, g, blocks);
    const ov_status_e status = unused.status;
    sink_close(&unused);
    return status;
}

static ov_status_e read_parts(reader *r, const char *tag, archive *a) {
    TRY(read_header(r));
    a->precision = (element_type)r->header.precision;
    a->unoptimized = r->header.unoptimized;
    const bool has_source = !a->source;
    TRY(has_source ? read_source(r, &a->source) : list_blocks(a->source, &r->blocks));
    const size_t source_blocks = r->blocks.count;
    for (size_t i = 0; i < source_blocks; i++) r->blocks.items[i].read_whole = false;
    if (tag && read_optimized(r, tag, &a->optimized) == NOT_ALLOCATED) return NOT_ALLOCATED;
    /* Weights that the optimised graph has no use for, or reads row by row, stay in the file. */
    for (size_t i = 0; has_source && i < source_blocks; i++) {
        const block *b = &r->blocks.items[i];
        if (a->optimized && !b->read_whole && !buffer_is_resident(b->storage)) continue;
        if (a->optimized) TRY(buffer_fetch(b->storage, 0, b->size));
        TRY(verify(b, b->storage, 0, NULL));
    }
    return OK;
}

ov_status_e archive_read(buffer *bytes, const char *tag, archive *a) {
    reader r = {.bytes = bytes};
    const ov_status_e status = read_parts(&r, tag, a);
    blocks_clear(&r.blocks);
    mem_free(r.index);
    buffer_release(r.packed);
    return status;
}

void archive_release(archive *a) {
    graph_release(a->source);
    graph_release(a->optimized);
    *a = (archive){0};
}

/* Whether another write to a file would be sure to change its times, which move in ticks. */
static bool has_settled(const file_origin *file) {
    const uint64_t second = 1000000000;
    const uint64_t tick = file->changed_ns % second ? second / 50 : 2 * second;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * second + (uint64_t)now.tv_nsec > file->changed_ns + tick;
}

static ov_status_e describe(const graph *g, block_table *blocks, sink *out) {
    encode_graph(out, g, blocks);
    for (size_t i = 0; i < blocks->count && out->status == OK; i++) {
        block *b = &blocks->items[i];
        file_origin file;
        if (buffer_origin(b->storage, &file) && has_settled(&file)) {
            /* Without the device, whose number changes from one mount to the next. */
            const uint64_t facts[] = {file.inode, file.file_size, file.modified_ns, file.changed_ns,
                                      file.offset};
            sink_write(out, facts, sizeof facts);
        } else {
            TRY(checksum_buffer(b->storage, 0, b->size, NULL, &b->checksum));
            encode_number(out, b->checksum);
        }
    }
    return out->status;
}

ov_status_e archive_fingerprint(const graph *g, uint64_t *out) {
    block_table blocks = {0};
    sink description = {0};
    const ov_status_e status = describe(g, &blocks, &description);
    if (status == OK) *out = checksum_bytes(0, description.bytes, description.used);
    sink_close(&description);
    blocks_clear(&blocks);
    return status;
}
