#include "formats/ir/xml.h"

#include <expat.h>
#include <string.h>

#include "formats/ir/ir.h"

enum { MAX_DEPTH = 256, CHUNK = 1 << 20 };

typedef struct parsing {
    XML_Parser parser;
    const char *ignored;
    arena *memory;
    ov_status_e status;
    bool finished;
    size_t depth;
    xml_element **tails[MAX_DEPTH + 1]; /* where the next element at each depth is linked */
} parsing;

static void stop(parsing *p, ov_status_e status) {
    p->status = status;
    p->finished = true;
    XML_StopParser(p->parser, XML_FALSE);
}

static const char *copy(arena *memory, const char *text) {
    return arena_text(memory, text, strlen(text));
}

static xml_element *new_element(arena *memory, const char *name, const char **attributes) {
    size_t count = 0;
    while (attributes[count]) count++;
    xml_element *e = arena_alloc(memory, 1, sizeof *e + (count + 1) * sizeof(char *));
    if (!e) return NULL;
    e->attributes = (const char **)(e + 1);
    for (size_t i = 0; i < count; i++) {
        e->attributes[i] = copy(memory, attributes[i]);
        if (!e->attributes[i]) return NULL;
    }
    e->name = copy(memory, name);
    return e->name ? e : NULL;
}

static void start_element(void *context, const char *name, const char **attributes) {
    parsing *p = context;
    if (p->finished) return;
    if (p->depth == MAX_DEPTH) {
        stop(p, fail(NETWORK_NOT_READ, "XML elements are nested more than %d deep", MAX_DEPTH));
        return;
    }
    xml_element ***tail = &p->tails[p->depth++];
    tail[1] = NULL;
    if (!*tail || (!*attributes && strcmp(name, p->ignored) == 0)) return;
    xml_element *e = new_element(p->memory, name, attributes);
    if (!e) {
        stop(p, fail_no_memory());
        return;
    }
    **tail = e;
    tail[0] = &e->next;
    tail[1] = &e->children;
}

/* What follows the root, such as the zero that ends a C string, is of no concern. */
static void end_element(void *context, const char *name) {
    (void)name;
    parsing *p = context;
    if (!p->finished && --p->depth == 0) stop(p, OK);
}

/* Entities and default attributes are how a small file becomes a huge one, and IR has neither. */
static void start_doctype(void *context, const char *name, const char *system, const char *public,
                          int has_declarations) {
    (void)name, (void)system, (void)public;
    if (has_declarations)
        stop(context, fail(NETWORK_NOT_READ, "the XML has declarations of its own, such as "
                                             "entities, which are not allowed in IR"));
}

static size_t leading_space(const char *text, size_t size) {
    size_t count = 0;
    while (count < size && text[count] && strchr(" \t\r\n", text[count])) count++;
    return count;
}

static ov_status_e feed(parsing *p, const buffer *text) {
    for (size_t done = 0; !p->finished;) {
        size_t size = min_size(text->size - done, CHUNK);
        char *chunk = XML_GetBuffer(p->parser, (int)size + 1);
        if (!chunk) return fail_no_memory();
        TRY(buffer_read(text, done, size, chunk));
        const size_t skipped = done ? 0 : leading_space(chunk, size);
        done += size;
        size -= skipped;
        if (skipped) memmove(chunk, chunk + skipped, size);
        if (XML_ParseBuffer(p->parser, (int)size, done == text->size) == XML_STATUS_OK ||
            p->finished)
            continue;
        const enum XML_Error error = XML_GetErrorCode(p->parser);
        if (error == XML_ERROR_NO_MEMORY) return fail_no_memory();
        return fail(NETWORK_NOT_READ, "the XML is not valid at line %lu, column %lu: %s",
                    (unsigned long)XML_GetCurrentLineNumber(p->parser),
                    (unsigned long)XML_GetCurrentColumnNumber(p->parser) + 1,
                    XML_ErrorString(error));
    }
    return p->status;
}

static void *allocate(size_t size) { return mem_alloc(size, 1); }
static void *reallocate(void *block, size_t size) { return mem_resize(block, size, 1); }

ov_status_e xml_parse(const buffer *text, const char *ignored, arena *memory,
                      const xml_element **root) {
    static const XML_Memory_Handling_Suite allocator = {allocate, reallocate, mem_free};
    xml_element *first = NULL;
    parsing p = {.ignored = ignored, .memory = memory, .tails = {&first}};
    p.parser = XML_ParserCreate_MM(NULL, &allocator, NULL);
    if (!p.parser) return fail_no_memory();
    XML_SetUserData(p.parser, &p);
    XML_SetElementHandler(p.parser, start_element, end_element);
    XML_SetStartDoctypeDeclHandler(p.parser, start_doctype);
    const ov_status_e status = feed(&p, text);
    XML_ParserFree(p.parser);
    *root = first;
    return status;
}

/* None of these starts is a field of ONNX's ModelProto. */
bool ir_recognize(const void *head, size_t size) {
    const char *text = head;
    const size_t space = leading_space(text, size);
    if (space == size) return size > 0;
    if (text[space] == '<') return true;
    return size >= 3 && (memcmp(text, "\xef\xbb\xbf", 3) == 0 || memcmp(text, "\xff\xfe", 2) == 0 ||
                         memcmp(text, "\xfe\xff", 2) == 0);
}

const char *xml_get(const xml_element *e, const char *attribute) {
    if (!e) return NULL;
    for (const char **pair = e->attributes; *pair; pair += 2)
        if (strcmp(pair[0], attribute) == 0) return pair[1];
    return NULL;
}

static const xml_element *first_called(const xml_element *e, const char *name) {
    while (e && strcmp(e->name, name) != 0) e = e->next;
    return e;
}

const xml_element *xml_child(const xml_element *e, const char *name) {
    return e ? first_called(e->children, name) : NULL;
}

const xml_element *xml_next(const xml_element *e) {
    return e ? first_called(e->next, e->name) : NULL;
}

size_t xml_count(const xml_element *e, const char *name) {
    size_t count = 0;
    FOR_EACH_CHILD(child, e, name) count++;
    return count;
}

/* The bytes in the UTF-8 character at `text`, or 0 if XML does not allow it. */
static size_t character_size(const unsigned char *text, size_t length) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80) return *text >= ' ' || *text == '\t' || *text == '\n' || *text == '\r';
    const size_t size = *text < 0xc0 || *text > 0xf4 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    if (!size || size > length) return 0;
    uint32_t code = *text & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    const bool reserved = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
    return code < least[size] || code > 0x10ffff || reserved ? 0 : size;
}

static const char *entity_for(char c) {
    switch (c) {
    case '&': return "&amp;";
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '"': return "&quot;";
    case '\t': return "&#9;";
    case '\n': return "&#10;";
    case '\r': return "&#13;";
    default: return NULL;
    }
}

void xml_escape(sink *out, const char *text, size_t length) {
    size_t written = 0;
    for (size_t at = 0; at < length && out->status == OK;) {
        const size_t size = character_size((const unsigned char *)text + at, length - at);
        const char *entity = entity_for(text[at]);
        if (!size)
            sink_fail(out, fail(PARAMETER_MISMATCH,
                                "XML cannot hold the byte 0x%02x after '%.*s' in a name or text; "
                                "expected UTF-8 with no control characters",
                                (unsigned char)text[at], (int)min_size(at, 100), text));
        if (entity) {
            sink_write(out, text + written, at - written);
            sink_write(out, entity, strlen(entity));
            written = at + 1;
        }
        at += size;
    }
    sink_write(out, text + written, length - written);
}

void xml_attribute(sink *out, const char *name, const char *text) {
    sink_print(out, " %s=\"", name);
    xml_escape(out, text, strlen(text));
    sink_write(out, "\"", 1);
}
