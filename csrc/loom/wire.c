/* The schedule format: a header, and then the records of schedule.h. All is little-endian. */
#include <string.h>

#include "base/checksum.h"
#include "loom/schedule.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "words are written as they are in memory");

enum { VERSION = 1 };
static const char magic[8] = {'P', 'Y', 'O', 'V', 'L', 'O', 'O', 'M'};

typedef struct header {
    char magic[8];
    uint32_t version, word_count;
    uint64_t fingerprint;
    uint64_t checksum; /* of the records, seeded with the fingerprint */
} header;

ov_status_e schedule_serialize(const schedule *s, tensor **bytes) {
    const size_t size = s->used.words * sizeof(uint32_t);
    header h = {.version = VERSION,
                .word_count = (uint32_t)s->used.words,
                .fingerprint = s->loom->fingerprint,
                .checksum = checksum_bytes(s->loom->fingerprint, s->words, size)};
    memcpy(h.magic, magic, sizeof magic);
    TRY(tensor_create(U8, &SHAPE((int64_t)(sizeof h + size)), bytes));
    memcpy((*bytes)->data, &h, sizeof h);
    if (size) memcpy((char *)(*bytes)->data + sizeof h, s->words, size);
    return OK;
}

ov_status_e schedule_merge(schedule *s, const void *bytes, size_t size,
                           const tensor *const *inputs) {
    header h;
    if (size < sizeof h || memcmp(bytes, magic, sizeof magic) != 0)
        return fail(NETWORK_NOT_READ, "these %zu bytes do not begin as a schedule does", size);
    memcpy(&h, bytes, sizeof h);
    if (h.version != VERSION)
        return fail(NETWORK_NOT_READ, "expected a schedule of version %d, got %" PRIu32, VERSION,
                    h.version);
    const char *words = (const char *)bytes + sizeof h;
    const size_t expected = sizeof h + h.word_count * sizeof(uint32_t);
    if (size != expected)
        return fail(NETWORK_NOT_READ, "expected a schedule of %zu bytes, got %zu", expected, size);
    if (h.checksum != checksum_bytes(h.fingerprint, words, size - sizeof h))
        return fail(NETWORK_NOT_READ, "the schedule is damaged: its checksum does not match");
    if (h.fingerprint != s->loom->fingerprint)
        return fail(PARAMETER_MISMATCH,
                    "the schedule is for a loom with other names or type-shapes: expected the "
                    "fingerprint %016" PRIx64 ", got %016" PRIx64,
                    s->loom->fingerprint, h.fingerprint);
    return schedule_append(s, words, h.word_count, inputs);
}
