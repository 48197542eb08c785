#include "graph/layout.h"

#include <string.h>

#include "base/memory.h"

static const char scalar_text[] = "**SCALAR**";

static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static char upper(char c) { return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c); }
static bool is_alphanumeric(char c) {
    return (upper(c) >= 'A' && upper(c) <= 'Z') || (c >= '0' && c <= '9');
}

static void trim(const char **begin, const char **end) {
    while (*begin < *end && is_space(**begin)) ++*begin;
    while (*begin < *end && is_space((*end)[-1])) --*end;
}

/* Upper case, with the common axes shortened to their letters. */
static bool canonical_name(const char *text, size_t length, char *name) {
    static const char *const aliases[][2] = {{"BATCH", "N"}, {"CHANNEL", "C"}, {"CHANNELS", "C"},
                                             {"DEPTH", "D"}, {"HEIGHT", "H"},  {"WIDTH", "W"}};
    if (length == 0 || length >= LAYOUT_NAME_CAPACITY || !is_alphanumeric(text[0])) return false;
    for (size_t i = 0; i < length; i++) {
        if (!is_alphanumeric(text[i]) && text[i] != '_') return false;
        name[i] = upper(text[i]);
    }
    name[length] = '\0';
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strcmp(name, aliases[i][0]) == 0) memcpy(name, aliases[i][1], 2);
    return true;
}

static ov_status_e add_axis(axis_layout *l, const char *text, size_t length) {
    if (length == 3 && memcmp(text, "...", 3) == 0) {
        if (l->gap != NO_GAP) return fail(PARAMETER_MISMATCH, "\"...\" may appear only once");
        l->gap = l->count;
        return OK;
    }
    if (l->count == MAX_RANK) return fail(PARAMETER_MISMATCH, "more than %d axes", MAX_RANK);
    if (length != 1 || text[0] != '?') {
        char name[LAYOUT_NAME_CAPACITY];
        int earlier;
        if (!canonical_name(text, length, name))
            return fail(PARAMETER_MISMATCH, "expected a name, \"?\" or \"...\", got \"%.*s\"",
                        (int)min_size(length, 64), text);
        if (layout_find(l, name, &earlier))
            return fail(PARAMETER_MISMATCH, "axis %s appears twice", name);
        memcpy(l->names[l->count], name, strlen(name) + 1);
    }
    l->count++;
    return OK;
}

static ov_status_e parse_names(const char *at, const char *end, axis_layout *l) {
    if (end[-1] != ']') return fail(PARAMETER_MISMATCH, "the closing bracket is missing");
    at++, end--;
    do {
        const char *comma = memchr(at, ',', (size_t)(end - at));
        const char *first = at, *last = comma ? comma : end;
        at = last + 1;
        trim(&first, &last);
        TRY(add_axis(l, first, (size_t)(last - first)));
    } while (at < end);
    return OK;
}

static ov_status_e parse_letters(const char *at, const char *end, axis_layout *l) {
    while (at < end) {
        const size_t length = end - at >= 3 && memcmp(at, "...", 3) == 0 ? 3 : 1;
        TRY(add_axis(l, at, length));
        at += length;
    }
    return OK;
}

ov_status_e layout_parse(const char *text, axis_layout *out) {
    *out = (axis_layout){0};
    if (!text) return OK;
    const char *at = text, *end = text + strlen(text);
    trim(&at, &end);
    if (at == end) return OK;
    out->gap = NO_GAP;
    if (strcmp(text, scalar_text) == 0) return OK;
    const ov_status_e status = *at == '[' ? parse_names(at, end, out) : parse_letters(at, end, out);
    return status == OK ? OK : fail_within(status, "layout \"%.200s\"", text);
}

const char *layout_format(const axis_layout *l, char *text) {
    if (l->count == 0 && l->gap == NO_GAP) return memcpy(text, scalar_text, sizeof scalar_text);
    char *at = stpcpy(text, "[");
    for (int i = 0; i <= l->count; i++) {
        if (i == l->gap) at = stpcpy(at, "...,");
        if (i < l->count) at = stpcpy(stpcpy(at, l->names[i][0] ? l->names[i] : "?"), ",");
    }
    at[-1] = ']';
    return text;
}

bool layout_equal(const axis_layout *a, const axis_layout *b) {
    return strcmp(LAYOUT_TEXT(a), LAYOUT_TEXT(b)) == 0;
}

bool layout_find(const axis_layout *l, const char *name, int *axis) {
    char wanted[LAYOUT_NAME_CAPACITY];
    if (!canonical_name(name, strlen(name), wanted)) return false;
    for (int i = 0; i < l->count; i++) {
        if (strcmp(l->names[i], wanted) != 0) continue;
        *axis = l->gap != NO_GAP && i >= l->gap ? i - l->count : i;
        return true;
    }
    return false;
}

ov_status_e layout_expand(const axis_layout *l, int rank, axis_layout *out) {
    if (rank == UNKNOWN)
        return fail(PARAMETER_MISMATCH, "layout %s needs a known rank", LAYOUT_TEXT(l));
    if (l->gap == NO_GAP ? rank != l->count : rank < l->count)
        return fail(PARAMETER_MISMATCH, "layout %s does not fit %d axes", LAYOUT_TEXT(l), rank);
    axis_layout full = {.count = rank, .gap = NO_GAP};
    for (int i = 0; i < l->count; i++)
        memcpy(full.names[i < l->gap ? i : i + rank - l->count], l->names[i], sizeof *l->names);
    *out = full;
    return OK;
}

ov_status_e layout_order(const axis_layout *from, const axis_layout *to, int rank, int64_t *order) {
    axis_layout source, target;
    TRY(layout_expand(from, rank, &source));
    TRY(layout_expand(to, rank, &target));
    int axis, spare = 0;
    for (int i = 0; i < rank; i++) {
        if (!layout_find(&source, target.names[i], &axis)) {
            while (layout_find(&target, source.names[spare], &axis)) spare++;
            axis = spare++;
            if (source.names[axis][0] && target.names[i][0])
                return fail(PARAMETER_MISMATCH, "layout %s has no axis %s to make %s of",
                            LAYOUT_TEXT(from), target.names[i], LAYOUT_TEXT(to));
        }
        order[i] = axis;
    }
    return OK;
}

ov_status_e layout_permute(axis_layout *l, const int64_t *order, int rank) {
    if (layout_is_empty(l)) return OK;
    axis_layout before;
    TRY(layout_expand(l, rank, &before));
    *l = before;
    for (int i = 0; i < rank; i++) memcpy(l->names[i], before.names[order[i]], sizeof *l->names);
    return OK;
}
