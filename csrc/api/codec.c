#include "api/codec.h"

#include "base/sink.h"

ov_status_e codec_apply(encryption_func func, buffer **bytes) {
    if (!func) return OK;
    buffer *in = *bytes, *room, *result;
    size_t size = 0;
    TRY(buffer_fetch(in, 0, in->size));
    func(in->data, in->size, NULL, &size);
    if (size == 0) return fail(GENERAL_ERROR, "the encryption callback gave no bytes");
    TRY(buffer_create(size, &room));
    func(in->data, in->size, room->data, &size);
    const ov_status_e status = buffer_slice(room, 0, size, 1, &result);
    buffer_release(room);
    TRY(status);
    buffer_release(in);
    *bytes = result;
    return OK;
}

ov_status_e codec_write_file(const buffer *bytes, const char *path, bool durable) {
    sink s = {0};
    sink_open(&s, path);
    sink_copy(&s, bytes, 0, bytes->size);
    const ov_status_e status = sink_commit(&s, durable);
    sink_close(&s);
    return status;
}
