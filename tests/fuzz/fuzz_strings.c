/* Shapes and layouts as text. A zero byte separates two layouts. */
#include <string.h>

#include "formats/ir/text.h"
#include "fuzz.h"
#include "graph/layout.h"

static void read_as_shape(const char *text) {
    const char *attributes[] = {"shape", text, NULL};
    const xml_element data = {.name = "data", .attributes = attributes};
    bounded_shape s;
    if (read_shape(&data, "shape", &s) == OK && shape_check(&s.shape) == OK)
        REQUIRE(strlen(SHAPE_TEXT(&s.shape)) < SHAPE_TEXT_CAPACITY);
}

static void use_layouts(axis_layout *from, const axis_layout *to, int rank) {
    axis_layout again;
    REQUIRE(layout_parse(LAYOUT_TEXT(from), &again) == OK && layout_equal(from, &again));
    int64_t order[MAX_RANK];
    if (layout_order(from, to, rank, order) != OK) return;
    uint32_t axes = 0;
    for (int i = 0; i < rank; i++) axes |= 1U << order[i];
    REQUIRE(axes == (1U << rank) - 1);
    REQUIRE(layout_permute(from, order, rank) == OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    arena memory = {0};
    const size_t length = strnlen((const char *)data, size), rest = min_size(length + 1, size);
    const char *first = arena_text(&memory, (const char *)data, length);
    const char *second = arena_text(&memory, (const char *)data + rest, size - rest);
    read_as_shape(first);
    axis_layout from, to;
    int axis;
    if (layout_parse(first, &from) == OK) {
        if (layout_find(&from, second, &axis)) REQUIRE(axis >= -MAX_RANK && axis < MAX_RANK);
        for (int more = 0; more < 3 && from.count + more <= MAX_RANK; more++)
            if (layout_parse(second, &to) == OK) use_layouts(&from, &to, from.count + more);
    }
    arena_clear(&memory);
    return 0;
}
