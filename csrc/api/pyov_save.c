/* The calls of pyov/save.h. */
#include <string.h>

#include "api/exported.h"
#include "api/handles.h"
#include "formats/ir/ir.h"
#include "pyov/save.h"

ov_status_e pyov_model_save(const ov_model_t *model, const char *xml_path, const char *bin_path,
                            bool compress) {
    NEED(model, xml_path);
    return ir_write_file(model->graph, compress, xml_path, bin_path);
}

ov_status_e pyov_model_serialize(const ov_model_t *model, ov_tensor_t **bytes) {
    NEED(model, bytes);
    buffer *written;
    tensor *t;
    TRY(model_serialize(model->graph, &written));
    const ov_status_e status =
        tensor_wrap(U8, &SHAPE((int64_t)written->size), written->data, written, &t);
    buffer_release(written);
    if (status == OK) *bytes = tensor_handle(t);
    return status;
}

ov_status_e pyov_model_deserialize(const void *bytes, size_t size, ov_model_t **model) {
    NEED(bytes, model);
    buffer *copy;
    graph *g;
    TRY(buffer_create(size, &copy));
    memcpy(copy->data, bytes, size);
    const ov_status_e status = model_deserialize(copy, &g);
    buffer_release(copy);
    return status == OK ? model_wrap(g, model) : status;
}
