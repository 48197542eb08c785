/* Reading layers and edges, and putting the layers in an order in which they can be built. */
#include "formats/ir/network.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/ir/dialect.h"

ov_status_e layer_blame(const layer *l, ov_status_e status) {
    return status == OK ? OK : fail_within(status, "layer '%.200s' (%.100s)", l->name, l->type);
}

static int opset_of(const char *version) {
    static const char prefix[] = "opset";
    if (version && strcmp(version, OWN_VERSION) == 0) return OWN_OPSET;
    if (!version || strncmp(version, prefix, strlen(prefix)) != 0) return 0;
    char *end;
    const long number = strtol(version + strlen(prefix), &end, 10);
    return !*end && number > 0 && number <= LATEST_OPSET ? (int)number : 0;
}

static bool says(const xml_element *e, const char *attribute, const char *text) {
    const char *given = xml_get(e, attribute);
    return given && strcasecmp(given, text) == 0;
}

/* Model Optimizer wrote cells as "experimental" or in opset 1. They are those of opset 4, unless
 * they use what that dropped: peepholes, coupled gates or another order of the gates. */
static bool is_early_cell(const layer *l) {
    if (strcasecmp(l->type, "GRUCell") == 0 || strcasecmp(l->type, "RNNCell") == 0)
        return says(l->xml, "version", "experimental") || says(l->xml, "version", "extension");
    return l->opset && l->opset < 4 && strcasecmp(l->type, "LSTMCell") == 0 &&
           xml_count(xml_child(l->xml, "input"), "port") < 7 &&
           (!xml_get(l->data, "weights_format") || says(l->data, "weights_format", "fico")) &&
           !says(l->data, "input_forget", "true") && !says(l->data, "input_forget", "1");
}

ov_status_e layer_identify(ir_reader *reader, const xml_element *xml, layer *out) {
    const char *type = xml_get(xml, "type"), *name = xml_get(xml, "name");
    *out = (layer){.reader = reader,
                   .xml = xml,
                   .data = xml_child(xml, "data"),
                   .type = type ? type : "",
                   .name = name ? name : "",
                   .opset = opset_of(xml_get(xml, "version"))};
    if (!type) return fail(NETWORK_NOT_READ, "layer '%.200s' has no type", out->name);
    if (is_early_cell(out)) out->opset = 4;
    if (strcasecmp(type, "Parameter") == 0) out->role = LAYER_PARAMETER;
    if (strcasecmp(type, "Result") == 0) out->role = LAYER_RESULT;
    if (strcasecmp(type, "Const") == 0 || strcasecmp(type, "Constant") == 0)
        out->role = LAYER_CONSTANT;
    return OK;
}

static ov_status_e read_ports(const layer *l, const char *side, layer_port **ports, value ***values,
                              size_t *count) {
    const xml_element *list = xml_child(l->xml, side);
    *count = xml_count(list, "port");
    *ports = arena_alloc(&l->reader->memory, *count, sizeof **ports);
    *values = arena_alloc(&l->reader->memory, *count, sizeof(value *));
    if (!*ports || !*values) return fail_no_memory();
    layer_port *port = *ports;
    FOR_EACH_CHILD(e, list, "port") {
        port->xml = e;
        TRY(read_int(e, "id", &port++->id));
    }
    return OK;
}

static ov_status_e read_layer(layer *l) {
    TRY(read_int(l->xml, "id", &l->id));
    TRY(read_ports(l, "input", &l->inputs, &l->in, &l->in_count));
    TRY(read_ports(l, "output", &l->outputs, &l->out, &l->out_count));
    const size_t inputs = l->role == LAYER_RESULT;
    if (l->role == LAYER_OPERATION ? l->out_count > 0 || strcasecmp(l->type, "Assign") == 0
                                   : l->in_count == inputs && l->out_count == 1 - inputs)
        return OK;
    return fail(NETWORK_NOT_READ, "it cannot have %zu input ports and %zu output ports",
                l->in_count, l->out_count);
}

static int compare_ids(const void *a, const void *b) {
    const int64_t x = (*(layer *const *)a)->id, y = (*(layer *const *)b)->id;
    return (x > y) - (x < y);
}

ov_status_e network_find(const network *net, const xml_element *e, const char *attribute,
                         layer **out) {
    layer wanted, *key = &wanted;
    TRY(read_int(e, attribute, &wanted.id));
    layer **found = bsearch(&key, net->by_id, net->count, sizeof(layer *), compare_ids);
    if (!found)
        return fail(NETWORK_NOT_READ, "%s is %" PRId64 ", and no layer has that id", attribute,
                    wanted.id);
    *out = *found;
    return OK;
}

ov_status_e port_find(const layer_port *ports, size_t count, const xml_element *e,
                      const char *attribute, size_t *index) {
    int64_t id;
    TRY(read_int(e, attribute, &id));
    /* Ids nearly always count up from the first. */
    *index = count ? (size_t)id - (size_t)ports[0].id : 0;
    if (*index < count && ports[*index].id == id) return OK;
    for (*index = 0; *index < count; ++*index)
        if (ports[*index].id == id) return OK;
    return fail(NETWORK_NOT_READ, "%s is %" PRId64 ", and there is no such port", attribute, id);
}

static ov_status_e read_edge(const network *net, const xml_element *e) {
    layer *from, *to;
    size_t output, input;
    TRY(network_find(net, e, "from-layer", &from));
    TRY(network_find(net, e, "to-layer", &to));
    TRY(layer_blame(from, port_find(from->outputs, from->out_count, e, "from-port", &output)));
    TRY(layer_blame(to, port_find(to->inputs, to->in_count, e, "to-port", &input)));
    layer_port *port = &to->inputs[input];
    if (port->source && (port->source != from || port->source_index != output))
        return layer_blame(to, fail(NETWORK_NOT_READ, "two edges lead to port %" PRId64, port->id));
    port->source = from;
    port->source_index = output;
    return OK;
}

/* Depth first, with the layers that wait for their inputs linked as a stack. */
static ov_status_e place(network *net, layer *l, size_t *placed) {
    l->started = true;
    while (l) {
        if (l->next_input == l->in_count) {
            l->placed = true;
            net->in_order[(*placed)++] = l;
            l = l->waiting;
            continue;
        }
        const layer_port *port = &l->inputs[l->next_input++];
        layer *source = port->source;
        if (!source)
            return layer_blame(l,
                               fail(NETWORK_NOT_READ, "no edge leads to port %" PRId64, port->id));
        if (source->placed) continue;
        if (source->started)
            return layer_blame(source, fail(NETWORK_NOT_READ, "it depends on its own output"));
        source->started = true;
        source->waiting = l;
        l = source;
    }
    return OK;
}

ov_status_e network_read(ir_reader *reader, const xml_element *xml, network *net) {
    const xml_element *layers = xml_child(xml, "layers");
    if (!layers) return fail(NETWORK_NOT_READ, "a graph has no <layers> element");
    net->count = xml_count(layers, "layer");
    net->layers = arena_alloc(&reader->memory, net->count, sizeof *net->layers);
    net->by_id = arena_alloc(&reader->memory, net->count, sizeof(layer *));
    net->in_order = arena_alloc(&reader->memory, net->count, sizeof(layer *));
    if (!net->layers || !net->by_id || !net->in_order) return fail_no_memory();
    size_t count = 0;
    FOR_EACH_CHILD(e, layers, "layer") {
        layer *l = net->by_id[count] = &net->layers[count];
        count++;
        TRY(layer_identify(reader, e, l));
        TRY(layer_blame(l, read_layer(l)));
    }
    qsort(net->by_id, count, sizeof(layer *), compare_ids);
    for (size_t i = 1; i < count; i++)
        if (net->by_id[i]->id == net->by_id[i - 1]->id)
            return fail(NETWORK_NOT_READ, "two layers have the id %" PRId64, net->by_id[i]->id);
    FOR_EACH_CHILD(e, xml_child(xml, "edges"), "edge") TRY(read_edge(net, e));
    size_t placed = 0;
    for (size_t i = 0; i < count; i++)
        if (!net->layers[i].placed) TRY(place(net, &net->layers[i], &placed));
    return OK;
}
