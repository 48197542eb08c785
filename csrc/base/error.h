/* Failing with a status and a sentence. The message is per thread. */
#pragma once

#include <inttypes.h>
#include <stddef.h>

#include "openvino/c/ov_common.h"

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define MUST_USE __attribute__((warn_unused_result))

/* Most code outside the kernels is compiled for size. This marks a function with an inner loop, for
 * which GCC would then be slow. Its helpers need the mark too, or `inline`. */
#if defined(__OPTIMIZE_SIZE__) && !defined(__clang__)
#define HOT __attribute__((optimize("O2", "fp-contract=off", "no-math-errno")))
#else
#define HOT
#endif

enum { ERROR_CAPACITY = 2048 };

/* Returns from the calling function unless `call` gives OK. */
#define TRY(call)                                \
    do {                                         \
        const ov_status_e try_status = (call);   \
        if (try_status != OK) return try_status; \
    } while (0)

/* Sets the message and yields `status`. A macro, so that analysers see which status comes back. */
#define fail(status, ...) (error_set(__VA_ARGS__), (ov_status_e)(status))
#define fail_no_memory() fail(NOT_ALLOCATED, "out of memory")

/* Puts "context: " before the message of a failure that is being passed up. */
#define fail_within(status, ...) (error_prefix(__VA_ARGS__), (ov_status_e)(status))

void error_set(const char *format, ...) PRINTF_LIKE(1) __attribute__((cold));
void error_prefix(const char *format, ...) PRINTF_LIKE(1) __attribute__((cold));

/* This thread's last message; empty before any failure. */
const char *error_message(void);

MUST_USE static inline ov_status_e check_index(size_t index, size_t count, const char *what) {
    if (index < count) return OK;
    return fail(OUT_OF_BOUNDS, "there is no %s %zu, as there are %zu", what, index, count);
}
