/* As much XML as IR needs: elements and their attributes, with no text between them. */
#pragma once

#include "base/arena.h"
#include "base/sink.h"

typedef struct xml_element {
    const char *name;
    const char **attributes; /* names and values in turn, then NULL */
    struct xml_element *children, *next;
} xml_element;

/* Leaves out the elements called `ignored`, which must have no children that matter. */
MUST_USE ov_status_e xml_parse(const buffer *text, const char *ignored, arena *memory,
                               const xml_element **root);

/* These take NULL for an element, and give NULL for what is not there. */
const char *xml_get(const xml_element *e, const char *attribute);
const xml_element *xml_child(const xml_element *e, const char *name);
/* The next sibling with the same name. */
const xml_element *xml_next(const xml_element *e);
size_t xml_count(const xml_element *e, const char *name);

#define FOR_EACH_CHILD(child, parent, name) \
    for (const xml_element *child = xml_child(parent, name); child; (child) = xml_next(child))

/* Writes part of a quoted attribute value. Text that XML cannot hold fails the sink. */
void xml_escape(sink *out, const char *text, size_t length);
/* Writes a space and name="text". */
void xml_attribute(sink *out, const char *name, const char *text);
