#include "formats/ir/text.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char spaces[] = " \t\r\n";

ov_status_e in_c_locale(ov_status_e (*work)(void *), void *context) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return fail_no_memory();
    locale_t before = uselocale(plain);
    const ov_status_e status = work(context);
    uselocale(before);
    freelocale(plain);
    return status;
}

char *weights_path(const char *xml_path, const char *bin_path) {
    if (bin_path && *bin_path) return mem_strdup(bin_path);
    const char *dot = strrchr(xml_path, '.');
    const size_t stem = dot && !strchr(dot, '/') ? (size_t)(dot - xml_path) : strlen(xml_path);
    const size_t size = stem + sizeof ".bin";
    char *path = mem_alloc(size, 1);
    if (path) (void)snprintf(path, size, "%.*s.bin", (int)stem, xml_path);
    return path;
}

static const char *skip_spaces(const char *text) { return text + strspn(text, spaces); }

/* The scanners move `*text` past a value and the space after it. Unsigned 64-bit attributes, such
 * as seeds, keep their bits. */
static bool scan_int(const char **text, int64_t *out) {
    const char *start = skip_spaces(*text);
    char *end;
    errno = 0;
    *out = *start == '-' ? strtoll(start, &end, 10) : (int64_t)strtoull(start, &end, 10);
    *text = skip_spaces(end);
    return end != start && !errno;
}

static bool scan_real(const char **text, double *out) {
    const char *start = *text;
    char *end;
    *out = strtod(start, &end);
    *text = skip_spaces(end);
    return end != start;
}

static bool scan_word(const char **text, const char *word) {
    const char *start = skip_spaces(*text);
    if (strncasecmp(start, word, strlen(word)) != 0) return false;
    *text = skip_spaces(start + strlen(word));
    return true;
}

static bool scan_bool(const char **text, int64_t *out) {
    *out = scan_word(text, "true");
    return *out || scan_word(text, "false") || scan_int(text, out);
}

static ov_status_e misread(const char *name, const char *text, const char *expected) {
    if (!text) return fail(NETWORK_NOT_READ, "the attribute '%s' is missing", name);
    return fail(NETWORK_NOT_READ, "the attribute '%s' is '%.100s', expected %s", name, text,
                expected);
}

ov_status_e read_int(const xml_element *e, const char *name, int64_t *out) {
    const char *text = xml_get(e, name), *at = text;
    return text && scan_int(&at, out) && !*at ? OK : misread(name, text, "an integer");
}

ov_status_e read_optional_int(const xml_element *e, const char *name, int64_t *out) {
    return xml_get(e, name) ? read_int(e, name, out) : OK;
}

ov_status_e read_type(const xml_element *e, const char *name, element_type *out) {
    const char *text = xml_get(e, name);
    *out = DYNAMIC;
    if (text && (type_from_name(text, out) || strcmp(text, "undefined") == 0)) return OK;
    return misread(name, text, "an element type such as f32");
}

/* "5", "?", "-1", "2..8", "4.." or "..4". */
static bool scan_dimension(const char **text, int64_t *min, int64_t *max) {
    *min = 0;
    *max = -1;
    if (scan_word(text, "?")) return true;
    int64_t first, second;
    const bool has_first = scan_int(text, &first);
    if (has_first && first >= 0) *min = first;
    if (!scan_word(text, "..")) {
        if (has_first) *max = first;
        return has_first && first >= -1;
    }
    if (scan_int(text, &second)) *max = second;
    return *max == -1 || *max >= *min;
}

static bool scan_dimensions(const char **text, bounded_shape *out) {
    if (scan_word(text, "...")) {
        out->shape.rank = UNKNOWN;
        return true;
    }
    if (!**text || **text == ']') return true;
    do {
        const int i = out->shape.rank++;
        if (i == MAX_RANK || !scan_dimension(text, &out->min[i], &out->max[i])) return false;
        const bool known = out->min[i] == out->max[i];
        out->shape.dims[i] = known ? out->min[i] : UNKNOWN;
        out->bounded |= !known && (out->min[i] > 0 || out->max[i] >= 0);
    } while (scan_word(text, ","));
    return true;
}

ov_status_e read_shape(const xml_element *e, const char *name, bounded_shape *out) {
    const char *text = xml_get(e, name);
    const char *at = text ? skip_spaces(text) : "";
    *out = (bounded_shape){0};
    const bool bracketed = scan_word(&at, "[");
    if (!text || !scan_dimensions(&at, out) || (bracketed && !scan_word(&at, "]")) || *at)
        return misread(name, text, "a shape such as 1,?,2..8, with at most 16 dimensions");
    return shape_check(&out->shape);
}

static ov_status_e read_list(const char *text, arena *memory, attr *a) {
    size_t most = 1;
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++) most++;
    void *items = arena_alloc(memory, most, sizeof(int64_t));
    if (!items) return fail_no_memory();
    a->ints = items;
    a->count = 0;
    for (const char *at = skip_spaces(text); *at; a->count++) {
        const bool valid = a->kind == ATTR_INTS ? scan_int(&at, (int64_t *)items + a->count)
                                                : scan_real(&at, (double *)items + a->count);
        if (!valid || (*at && !scan_word(&at, ",")))
            return misread(a->name, text, "numbers with commas between them");
    }
    return OK;
}

/* Some of OpenVINO's enumerations have two names for one value. */
static const char *usual_spelling(const char *attribute, const char *text) {
    static const struct {
        const char *attribute, *other, *usual;
    } synonyms[] = {{"auto_pad", "notset", "explicit"},
                    {"auto_pad", "auto", "same_upper"},
                    {"auto_broadcast", "explicit", "none"},
                    {"mode", "none", "explicit"}};
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strcmp(attribute, synonyms[i].attribute) == 0 &&
            strcasecmp(text, synonyms[i].other) == 0)
            return synonyms[i].usual;
    return text;
}

static ov_status_e read_attr(const xml_element *e, const char *text, arena *memory, attr *a) {
    const char *at = text;
    element_type type;
    switch (a->kind) {
    case ATTR_INT: return read_int(e, a->name, &a->integer);
    case ATTR_BOOL:
        return scan_bool(&at, &a->integer) && !*at ? OK : misread(a->name, text, "true or false");
    case ATTR_REAL:
        return scan_real(&at, &a->real) && !*at ? OK : misread(a->name, text, "a number");
    case ATTR_TYPE:
        TRY(read_type(e, a->name, &type));
        a->integer = type;
        return OK;
    case ATTR_TEXT: a->text = usual_spelling(a->name, text); return OK;
    case ATTR_INTS:
    case ATTR_REALS: return read_list(text, memory, a);
    default: return misread(a->name, text, "a body");
    }
}

ov_status_e read_attrs(const xml_element *e, const attr *schema, const attr *fixed, arena *memory,
                       attr **out) {
    size_t count = 0;
    while (schema && schema[count].name) count++;
    attr *attrs = *out = arena_alloc(memory, count + 1, sizeof *attrs);
    if (!attrs) return fail_no_memory();
    for (size_t i = 0; i < count; i++) {
        const attr *given = attr_find(fixed, schema[i].name);
        attrs[i] = given ? *given : schema[i];
        if (given) continue;
        const char *text = xml_get(e, schema[i].name);
        const bool is_list = schema[i].kind == ATTR_INTS || schema[i].kind == ATTR_REALS;
        if (text && (*text || is_list))
            TRY(read_attr(e, text, memory, &attrs[i]));
        else if (schema[i].required)
            return misread(schema[i].name, NULL, NULL);
    }
    return OK;
}

void read_names(graph *g, const char *text, name_list *names) {
    if (!text || !*text) return;
    size_t most = names->count + 1;
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++) most++;
    const char **items = graph_alloc(g, most, sizeof *items);
    char *to = graph_alloc(g, strlen(text) + 1, 1);
    if (!items || !to) return;
    size_t count = 0;
    for (; count < names->count; count++) items[count] = names->items[count];
    while (*text) {
        items[count] = to;
        for (; *text && *text != ','; text++) {
            if (text[0] == '\\' && text[1] == ',') text++;
            *to++ = *text;
        }
        if (to != items[count]) count++;
        if (*text) text++, to++;
    }
    *names = (name_list){items, count};
}

/* With the fewest digits, from 15 on, that give the same number back. */
static void write_real(sink *out, double x) {
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, x);
        if (strtod(text, NULL) == x) break;
    }
    sink_write(out, text, strlen(text));
}

void write_attr(sink *out, const attr *a) {
    sink_print(out, " %s=\"", a->name);
    switch (a->kind) {
    case ATTR_INT: sink_print(out, "%" PRId64, a->integer); break;
    case ATTR_BOOL: sink_print(out, "%s", a->integer ? "true" : "false"); break;
    case ATTR_TYPE: sink_print(out, "%s", type_name((element_type)a->integer)); break;
    case ATTR_REAL: write_real(out, a->real); break;
    case ATTR_TEXT:
        if (a->text) xml_escape(out, a->text, strlen(a->text));
        break;
    default:
        for (size_t i = 0; i < a->count; i++) {
            if (i) sink_write(out, ", ", 2);
            if (a->kind == ATTR_INTS)
                sink_print(out, "%" PRId64, a->ints[i]);
            else
                write_real(out, a->reals[i]);
        }
    }
    sink_write(out, "\"", 1);
}

void write_shape(sink *out, const shape *s, const graph_port *port) {
    sink_print(out, " shape=\"%s", s->rank == UNKNOWN ? "..." : "");
    for (int i = 0; i < s->rank; i++) {
        const bool bounded = port && port->min_dims;
        const int64_t min = bounded ? port->min_dims[i] : 0, max = bounded ? port->max_dims[i] : -1;
        if (i) sink_write(out, ",", 1);
        if (s->dims[i] != UNKNOWN)
            sink_print(out, "%" PRId64, s->dims[i]);
        else if (max >= 0)
            sink_print(out, "%" PRId64 "..%" PRId64, min, max);
        else if (min > 0)
            sink_print(out, "%" PRId64 "..", min);
        else
            sink_write(out, "?", 1);
    }
    sink_write(out, "\"", 1);
}

static void write_name(sink *out, const char *name) {
    for (const char *comma; (comma = strchr(name, ',')); name = comma + 1) {
        xml_escape(out, name, (size_t)(comma - name));
        sink_write(out, "\\,", 2);
    }
    xml_escape(out, name, strlen(name));
}

void write_names(sink *out, const char *attribute, const name_list *names, const name_list *more) {
    const size_t total = names->count + (more ? more->count : 0);
    if (!total) return;
    sink_print(out, " %s=\"", attribute);
    for (size_t i = 0; i < total; i++) {
        const char *name = i < names->count ? names->items[i] : more->items[i - names->count];
        if (i >= names->count && name_list_has(names, name)) continue;
        if (i) sink_write(out, ",", 1);
        write_name(out, name);
    }
    sink_write(out, "\"", 1);
}
