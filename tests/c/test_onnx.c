/* The ONNX reader gives a graph or an error, and leaks nothing: on models with mistakes in their
 * attributes, ports, shapes and constants, and whichever allocation fails. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/onnx/onnx.h"

static void require(bool condition, const char *what, size_t index) {
    if (condition) return;
    (void)fprintf(stderr, "model %zu: %s (%s)\n", index, what, error_message());
    exit(1);
}

static ov_status_e read_once(buffer *model, size_t index) {
    const size_t blocks = mem_live_blocks();
    graph *g;
    const ov_status_e status = onnx_read(model, NULL, &g);
    require((status == OK) == (g != NULL), "the status and the graph disagree", index);
    graph_release(g);
    require(mem_live_blocks() == blocks, "memory leaked", index);
    return status;
}

static void check_spoiled(buffer *model, size_t index) {
    const ov_status_e status = read_once(model, index);
    require(status == OK || status == NETWORK_NOT_READ || status == NOT_IMPLEMENTED,
            "the status is unexpected", index);
}

static void check_every_allocation(buffer *model, size_t index) {
    for (int lasting = 0; lasting < 2; lasting++) {
        for (size_t nth = 0, failed = 1; failed; nth++) {
            mem_fail_at(nth, lasting);
            const ov_status_e status = read_once(model, index);
            failed = mem_fail_stop();
            require(status == (failed ? NOT_ALLOCATED : OK), "a failed allocation was hidden",
                    index);
        }
    }
}

static void for_each_model(const char *folder, const char *name, void (*check)(buffer *, size_t)) {
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    buffer *all;
    require(buffer_open(path, &all) == OK && all->size, "cannot open the models", 0);
    for (size_t at = 0, index = 0; at < all->size; index++) {
        uint32_t size = 0;
        buffer *model = NULL;
        require(buffer_read(all, at, sizeof size, &size) == OK &&
                    buffer_slice(all, at + sizeof size, size, 1, &model) == OK,
                "cannot load it", index);
        check(model, index);
        buffer_release(model);
        at += sizeof size + size;
    }
    buffer_release(all);
}

int main(int argc, char **argv) {
    require(argc == 2, "expected a folder", 0);
    for_each_model(argv[1], "sound", check_every_allocation);
    for_each_model(argv[1], "spoiled", check_spoiled);
    return 0;
}
