/* A whole IR model: its files, its root and its rt_info. */
#include "formats/ir/writer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/ir/ir.h"

void write_line(ir_writer *w, const char *text) {
    static const char indentation[] = "\n\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t";
    sink_write(w->xml, indentation, min_size((size_t)w->depth + 1, sizeof indentation - 1));
    sink_write(w->xml, text, strlen(text));
}

void open_element(ir_writer *w, const char *name) {
    write_line(w, "<");
    sink_print(w->xml, "%s>", name);
    w->depth++;
}

void close_element(ir_writer *w, const char *name) {
    w->depth--;
    write_line(w, "</");
    sink_print(w->xml, "%s>", name);
}

/* A key is its own element if it can be, which every release of OpenVINO reads. */
static const char *element_for(const char *key) {
    if (!(isalpha((unsigned char)*key) || *key == '_') || strncasecmp(key, "xml", 3) == 0)
        return "info";
    for (const char *c = key; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("_-.", *c)) return "info";
    return key;
}

static void start_key(ir_writer *w, const char *key) {
    const char *element = element_for(key);
    write_line(w, "<");
    sink_print(w->xml, "%s", element);
    if (strcmp(element, "info") == 0) xml_attribute(w->xml, "name", key);
}

/* How many groups two entries share. */
static size_t common_groups(const name_list *a, const name_list *b) {
    size_t count = 0;
    while (count + 1 < min_size(a->count, b->count) &&
           strcmp(a->items[count], b->items[count]) == 0)
        count++;
    return count;
}

static int compare_paths(const void *a, const void *b) {
    const name_list *x = &((const graph_info *)a)->path, *y = &((const graph_info *)b)->path;
    const size_t shared = common_groups(x, y);
    const int order = strcmp(x->items[shared], y->items[shared]);
    return order ? order : (x->count > y->count) - (x->count < y->count);
}

static ov_status_e write_info(ir_writer *w, const graph *g) {
    graph_info *entries = mem_alloc(g->info_count, sizeof *entries);
    if (!entries) return fail_no_memory();
    size_t count = 0, open = 0;
    for (size_t i = 0; i < g->info_count; i++)
        if (g->info[i].path.count) entries[count++] = g->info[i];
    qsort(entries, count, sizeof *entries, compare_paths);
    open_element(w, "rt_info");
    for (size_t i = 0; i < count; i++) {
        const name_list *path = &entries[i].path;
        for (; open + 1 < path->count; open++, w->depth++) {
            start_key(w, path->items[open]);
            sink_write(w->xml, ">", 1);
        }
        start_key(w, path->items[open]);
        xml_attribute(w->xml, "value", entries[i].text ? entries[i].text : "");
        sink_write(w->xml, " />", 3);
        const size_t shared = i + 1 < count ? common_groups(path, &entries[i + 1].path) : 0;
        while (open > shared) close_element(w, element_for(path->items[--open]));
    }
    close_element(w, "rt_info");
    mem_free(entries);
    return OK;
}

typedef struct writing {
    ir_writer writer;
    const graph *g;
} writing;

static ov_status_e write_model(void *context) {
    ir_writer *w = &((writing *)context)->writer;
    const graph *g = ((writing *)context)->g;
    sink_print(w->xml, "<?xml version=\"1.0\"?>\n<net");
    xml_attribute(w->xml, "name", g->name ? g->name : "Model");
    sink_print(w->xml, " version=\"11\">");
    w->depth = 1;
    write_network(w, g);
    TRY(w->xml->status);
    TRY(write_info(w, g));
    sink_print(w->xml, "\n</net>\n");
    return w->xml->status;
}

static ov_status_e write_sinks(const graph *g, bool compress, sink *xml, sink *bin) {
    writing job = {{.xml = xml, .bin = bin, .compress = compress}, g};
    const ov_status_e status = in_c_locale(write_model, &job);
    blocks_clear(&job.writer.blocks);
    return status;
}

ov_status_e ir_write(const graph *g, bool compress, buffer **xml, buffer **weights) {
    sink text = {0}, bin = {0};
    *xml = *weights = NULL;
    ov_status_e status = write_sinks(g, compress, &text, &bin);
    if (status == OK) status = sink_take(&text, xml);
    if (status == OK) status = sink_take(&bin, weights);
    if (status != OK) {
        buffer_release(*xml);
        *xml = NULL;
    }
    sink_close(&text);
    sink_close(&bin);
    return status;
}

static ov_status_e write_files(const graph *g, bool compress, const char *xml_path,
                               const char *bin_path, sink *xml, sink *bin) {
    sink_open(xml, xml_path);
    TRY(xml->status);
    sink_open(bin, bin_path);
    TRY(bin->status);
    if (xml->temporary && strcmp(xml->path, bin->path) == 0)
        return fail(
            PARAMETER_MISMATCH,
            "the graph and its weights would both go to '%s'; expected a path ending in .xml",
            xml_path);
    TRY(write_sinks(g, compress, xml, bin));
    return sink_commit_pair(bin, xml);
}

ov_status_e ir_write_file(const graph *g, bool compress, const char *xml_path,
                          const char *bin_path) {
    char *path = weights_path(xml_path, bin_path);
    if (!path) return fail_no_memory();
    sink xml = {0}, bin = {0};
    const ov_status_e status = write_files(g, compress, xml_path, path, &xml, &bin);
    sink_close(&xml);
    sink_close(&bin);
    mem_free(path);
    return status;
}
