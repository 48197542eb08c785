/* Arrow's Tensor and SparseTensor messages. */
#include <string.h>

#include "base/checksum.h"
#include "fuzz.h"
#include "openvino/c/openvino.h"
#include "pyov/ipc.h"

static size_t message_size(const ov_tensor_t *message, void **bytes) {
    size_t size = 0;
    REQUIRE(ov_tensor_data(message, bytes) == OK && ov_tensor_get_size(message, &size) == OK);
    return size;
}

/* What was accepted can be written, and read again. */
static void write_sparse(const pyov_sparse_t *sparse) {
    ov_tensor_t *message;
    if (pyov_ipc_write_sparse(sparse, &message) != OK) return;
    void *bytes;
    const size_t size = message_size(message, &bytes);
    pyov_sparse_t *again;
    REQUIRE(pyov_ipc_read_sparse(bytes, size, false, &again) == OK);
    pyov_sparse_free(again);
    ov_tensor_free(message);
}

static void use_sparse(const pyov_sparse_t *sparse, element_type type, uint64_t seed) {
    bool canonical;
    REQUIRE(pyov_sparse_is_canonical(sparse, &canonical) == OK);
    write_sparse(sparse);
    const pyov_sparse_target_t target = {.format = PYOV_FORMAT_COO + random_below(&seed, 4)};
    pyov_sparse_t *converted;
    if (pyov_sparse_convert(sparse, &target, &converted) == OK) {
        REQUIRE(pyov_sparse_is_canonical(converted, &canonical) == OK && canonical);
        write_sparse(converted);
        pyov_sparse_free(converted);
    }
    ov_tensor_t *dense;
    REQUIRE(ov_tensor_create(type, (ov_shape_t){1, (int64_t[]){0}}, &dense) == OK);
    (void)pyov_sparse_to_dense(sparse, dense);
    ov_tensor_free(dense);
}

static void use_dense(const ov_tensor_t *dense, const char *const *names) {
    ov_tensor_t *message, *again;
    if (pyov_ipc_write_tensor(dense, names, &message) != OK) return;
    void *bytes;
    const size_t size = message_size(message, &bytes);
    REQUIRE(pyov_ipc_read_tensor(bytes, size, false, &again) == OK);
    ov_tensor_free(again);
    ov_tensor_free(message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint64_t seed = checksum_bytes(0, data, size);
    const bool copy = random_below(&seed, 2);
    const size_t misalignment = random_below(&seed, 4) == 0;
    uint8_t *block = mem_alloc(size + misalignment, 1), *bytes = block + misalignment;
    memcpy(bytes, data, size);
    pyov_ipc_info_t info;
    const bool described = pyov_ipc_read_info(bytes, size, &info) == OK;
    ov_tensor_t *dense;
    pyov_sparse_t *sparse;
    if (pyov_ipc_read_tensor(bytes, size, copy, &dense) == OK) {
        REQUIRE(described);
        use_dense(dense, info.dim_names);
        ov_tensor_free(dense);
    }
    if (pyov_ipc_read_sparse(bytes, size, copy, &sparse) == OK) {
        REQUIRE(described);
        refusing_large_blocks = true;
        use_sparse(sparse, info.type, seed);
        refusing_large_blocks = false;
        pyov_sparse_free(sparse);
    }
    mem_free(block);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    uint64_t state = seed;
    if (random_below(&state, 2)) return LLVMFuzzerMutate(data, size, capacity);
    mutate_integers(data, size, &state);
    return size;
}
