/* first_result MODEL CACHE_DIR TOKEN...
 * Prints the clock at the first result, the peak memory in KiB, and the result's first value. */
#include <string.h>

#include "clock.h"
#include "request.h"

enum { MOST_TOKENS = 512 };

static long peak_memory_kib(void) {
    static const char key[] = "VmHWM:";
    char line[256];
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) return 0;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0) kib = strtol(line + strlen(key), NULL, 10);
    fclose(status);
    return kib;
}

int main(int argc, char **argv) {
    static int64_t ids[MOST_TOKENS], mask[MOST_TOKENS], types[MOST_TOKENS];
    const int length = argc - 3;
    if (length < 1 || length > MOST_TOKENS) return 2;
    for (int i = 0; i < length; i++) {
        ids[i] = strtol(argv[3 + i], NULL, 10);
        mask[i] = 1;
    }
    ov_infer_request_t *request = request_for(argv[1], argv[2]);
    bind_row(request, "input_ids", I64, length, ids);
    bind_row(request, "attention_mask", I64, length, mask);
    bind_row(request, "token_type_ids", I64, length, types);
    check(ov_infer_request_infer(request));
    const float value = first_output_value(request);
    const double now = clock_seconds();
    printf("%.6f %ld %.9g\n", now, peak_memory_kib(), value);
    return 0;
}
