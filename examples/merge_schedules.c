/* Merges serialized schedules, runs them as one, and prints each one's outputs.
 *
 *   cc examples/merge_schedules.c -I"$include" "$library" -Wl,-rpath,"$(dirname "$library")" -o
 * merge
 *   ./merge leaf=leaf.onnx cell=cell.onnx first.schedule second.schedule
 *
 * embed.c shows how to find $include and $library. The schedules may come from any process whose
 * loom has the same ops: `python examples/syntax_trees.py --save FOLDER` writes a set. */
#include <openvino/c/openvino.h>
#include <pyov/loom.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPS = 64, SHOWN = 4 };

static void stop(const char *subject, const char *why) {
    fprintf(stderr, "%s: %s\n", subject, why);
    exit(EXIT_FAILURE);
}

static void check(ov_status_e status) {
    if (status != OK) stop(ov_get_error_info(status), pyov_last_error());
}

/* Takes NAME=MODEL arguments off the front of `*words`. */
static pyov_loom_t *load_loom(char ***words) {
    ov_core_t *core;
    ov_compiled_model_t *models[MAX_OPS];
    pyov_loom_op_t ops[MAX_OPS];
    size_t count = 0;
    check(ov_core_create(&core));
    for (char *equals; count < MAX_OPS && **words && (equals = strchr(**words, '=')); count++) {
        *equals = 0;
        check(ov_core_compile_model_from_file(core, equals + 1, "CPU", 0, &models[count]));
        ops[count] = (pyov_loom_op_t){.name = *(*words)++, .model = models[count]};
    }
    pyov_loom_t *loom;
    check(pyov_loom_create(&(pyov_loom_spec_t){.ops = ops, .op_count = count}, &loom));
    while (count) ov_compiled_model_free(models[--count]);
    ov_core_free(core);
    return loom;
}

/* Gives the number of outputs so far. A damaged file adds none, and harms no other. */
static size_t merge_file(pyov_weaver_t *weaver, const char *path) {
    FILE *file = fopen(path, "rb");
    const long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    char *bytes = size < 0 ? NULL : malloc((size_t)size + 1);
    if (!bytes || fseek(file, 0, SEEK_SET) || fread(bytes, 1, (size_t)size, file) != (size_t)size)
        stop(path, "cannot be read");
    fclose(file);
    if (pyov_weaver_merge(weaver, bytes, (size_t)size) != OK)
        fprintf(stderr, "%s is left out: %s\n", path, pyov_last_error());
    free(bytes);
    pyov_weaver_info_t info;
    check(pyov_weaver_get_info(weaver, &info));
    return info.outputs;
}

static void print_output(const char *path, const pyov_outputs_t *outputs, size_t index) {
    pyov_tensor_info_t output;
    check(pyov_outputs_get(outputs, index, &output));
    const size_t count = output.type == F32 ? output.byte_size / sizeof(float) : 0;
    printf("%s:", path);
    for (size_t i = 0; i < count && i < SHOWN; i++) printf(" %g", ((float *)output.data)[i]);
    puts(count && count <= SHOWN ? "" : " ...");
}

int main(int argc, char **argv) {
    if (argc < 3) stop("usage", "merge NAME=MODEL... SCHEDULE...");
    char **paths = argv + 1;
    pyov_loom_t *loom = load_loom(&paths);
    pyov_weaver_t *weaver;
    check(pyov_weaver_create(loom, &weaver));
    size_t *ends = calloc((size_t)argc, sizeof *ends); /* of each file's outputs */
    if (!ends) stop("merge", "out of memory");
    for (size_t i = 0; paths[i]; i++) ends[i] = merge_file(weaver, paths[i]);

    pyov_outputs_t *outputs;
    check(pyov_weaver_run(weaver, NULL, 0, NULL, &outputs));
    for (size_t i = 0, index = 0; paths[i]; i++)
        while (index < ends[i]) print_output(paths[i], outputs, index++);
    pyov_weaver_info_t info;
    check(pyov_weaver_get_info(weaver, &info));
    printf("%zu calls ran in %zu batches\n", info.calls, info.batches);

    free(ends);
    pyov_outputs_free(outputs);
    pyov_weaver_free(weaver);
    pyov_loom_free(loom);
    return EXIT_SUCCESS;
}
