/* small_call MODEL
 * Prints the seconds that one ov_infer_request_infer takes, and the last result's first value. */
#include "clock.h"
#include "request.h"

enum { FEATURES = 32, CALLS = 20000 };

int main(int argc, char **argv) {
    static float x[FEATURES];
    if (argc != 2) return 2;
    ov_infer_request_t *request = request_for(argv[1], "");
    bind_row(request, "x", F32, FEATURES, x);
    check(ov_infer_request_infer(request));
    const double start = clock_seconds();
    for (int call = 0; call < CALLS; call++) {
        x[call % FEATURES] = (float)(call % 13 - 6) / 4;
        check(ov_infer_request_infer(request));
    }
    const double seconds = clock_seconds() - start;
    printf("%.6g %.9g\n", seconds / CALLS, first_output_value(request));
    return 0;
}
