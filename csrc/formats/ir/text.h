/* Values as IR spells them. Numbers need the "C" locale: see in_c_locale. */
#pragma once

#include "formats/ir/xml.h"
#include "graph/bounds.h"

/* Calls work(context) with this thread in the "C" locale. */
MUST_USE ov_status_e in_c_locale(ov_status_e (*work)(void *), void *context);

/* `bin_path` if there is one, or else `xml_path` with ".bin" for its extension. Free it. */
char *weights_path(const char *xml_path, const char *bin_path);

MUST_USE ov_status_e read_int(const xml_element *e, const char *name, int64_t *out);
/* Leaves `*out` alone if there is no such attribute. */
MUST_USE ov_status_e read_optional_int(const xml_element *e, const char *name, int64_t *out);
MUST_USE ov_status_e read_type(const xml_element *e, const char *name, element_type *out);

MUST_USE ov_status_e read_shape(const xml_element *e, const char *name, bounded_shape *out);

/* A copy of `schema`, with the values that `e` has. Its other attributes are ignored, as OpenVINO
 * ignores them. Entries of `fixed`, which may be NULL, win over both. */
MUST_USE ov_status_e read_attrs(const xml_element *e, const attr *schema, const attr *fixed,
                                arena *memory, attr **out);
/* Appends the names in a comma-separated list, which may be NULL. */
void read_names(graph *g, const char *text, name_list *names);

/* Each writes a space and one attribute. */
void write_attr(sink *out, const attr *a);
/* `port` may be NULL. */
void write_shape(sink *out, const shape *s, const graph_port *port);
/* The names in either list, if there are any. `more` may be NULL. */
void write_names(sink *out, const char *attribute, const name_list *names, const name_list *more);
