/* Reading ONNX models. */
#pragma once

#include "graph/graph.h"

/* Reads the model in `file` and lowers it to a graph with its uses counted.
 *
 * Large constants are slices of `file` and keep it alive, so its bytes must stay valid and
 * unchanged until its last reference goes: copy memory that a caller lends only for the call.
 * Of a buffer from buffer_open, only the structure is fetched.
 *
 * External data is looked for beside `path`, the model's path as the user gave it, with no symbolic
 * link resolved. With NULL, a model that has any is refused.
 *
 * A damaged file gives NETWORK_NOT_READ; a valid one that uses what the library lacks gives
 * NOT_IMPLEMENTED.
 *
 * Each metadata_props entry becomes the rt_info {"framework", key}. The model's own fields, where
 * present, become {"onnx", field}: producer_name, producer_version, domain, model_version,
 * doc_string, graph_name and graph_doc_string. */
MUST_USE ov_status_e onnx_read(buffer *file, const char *path, graph **out);
