/* OpenVINO IR: an XML file for the graph and a binary one for the weights. Versions 10 and 11 are
 * read, and version 11 is written. */
#pragma once

#include "graph/graph.h"

/* Whether a file that starts with these bytes (16 are enough) is XML rather than protobuf. */
bool ir_recognize(const void *head, size_t size);

/* `weights` may be NULL for a model with no constants. Large constants stay in it until they are
 * fetched. The graph has its uses counted. */
MUST_USE ov_status_e ir_read(const buffer *xml, buffer *weights, graph **out);
/* With no `bin_path` (NULL or empty), the weights are beside the XML file, under ".bin". */
MUST_USE ov_status_e ir_read_file(const char *xml_path, const char *bin_path, graph **out);

/* `g` must have its uses counted. `compress` stores real constants as f16. */
MUST_USE ov_status_e ir_write(const graph *g, bool compress, buffer **xml, buffer **weights);
/* `bin_path` is optional, as above. A failure leaves both old files as they were. */
MUST_USE ov_status_e ir_write_file(const graph *g, bool compress, const char *xml_path,
                                   const char *bin_path);
