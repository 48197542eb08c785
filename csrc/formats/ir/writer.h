/* The parts of the IR writer. */
#pragma once

#include "formats/blocks.h"
#include "formats/ir/text.h"

typedef struct ir_writer {
    sink *xml, *bin;
    bool compress;
    block_table blocks;
    int depth; /* of indentation */
} ir_writer;

/* Starts a line. Failures are recorded in the XML's sink. */
void write_line(ir_writer *w, const char *text);
/* A line with an opening tag, after which lines are indented further; and the one that ends it. */
void open_element(ir_writer *w, const char *name);
void close_element(ir_writer *w, const char *name);

/* The `layers` and `edges` of a graph. Its inputs get the ids from 0 on, and its outputs the next.
 */
void write_network(ir_writer *w, const graph *g);
/* The port maps and bodies of a node, if it has any. */
void write_bodies(ir_writer *w, const node *n);
