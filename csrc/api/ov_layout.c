/* Layout handles. */
#include "api/handles.h"
#include "graph/layout.h"
#include "pyov/layout.h"

ov_status_e ov_layout_create(const char *layout_desc, ov_layout_t **layout) {
    NEED(layout_desc, layout);
    axis_layout parsed;
    TRY(layout_parse(layout_desc, &parsed));
    ov_layout_t *handle = mem_zalloc(1, sizeof *handle);
    if (!handle) return fail_no_memory();
    const ov_status_e status = text_export(LAYOUT_TEXT(&parsed), &handle->text);
    if (status == OK)
        *layout = handle;
    else
        mem_free(handle);
    return status;
}

void ov_layout_free(ov_layout_t *layout) {
    if (layout) mem_free(layout->text);
    mem_free(layout);
}

static ov_status_e layout_export(const ov_layout_t *layout, char **text) {
    NEED(layout);
    return text_export(layout->text, text);
}

const char *ov_layout_to_string(const ov_layout_t *layout) {
    char *text = NULL;
    return layout_export(layout, &text) == OK ? text : NULL;
}

ov_status_e pyov_layout_find(const ov_layout_t *layout, const char *name, int *axis) {
    NEED(layout, name, axis);
    axis_layout parsed;
    TRY(layout_parse(layout->text, &parsed));
    if (!layout_find(&parsed, name, axis))
        return fail(NOT_FOUND, "layout %s has no axis \"%s\"", layout->text, name);
    return OK;
}
