/* Derives the tensors that the user passes and gets, and rebuilds the model between them. */
#include "passes/preprocess.h"

#include <stdio.h>
#include <string.h>

static const char *layout_to_store(graph *g, const axis_layout *l) {
    return layout_is_empty(l) ? NULL : graph_text(g, LAYOUT_TEXT(l));
}

static ov_status_e check_layout_fits(const axis_layout *l, const shape *s) {
    axis_layout full;
    return s->rank == UNKNOWN ? OK : layout_expand(l, s->rank, &full);
}

/* ---- Inputs ---- */

/* With none given, it is the model's as it was before the steps that permute axes. */
static ov_status_e find_tensor_layout(const recipe *how, const axis_layout *model,
                                      axis_layout *out) {
    if (how->tensor_layout) return layout_parse(how->tensor_layout, out);
    if (how->color != UNDEFINE) return layout_parse("NHWC", out);
    int64_t position[MAX_RANK]; /* where each of the tensor's axes is now */
    int rank = 0;
    for (int i = 0; i < MAX_RANK; i++) position[i] = i;
    for (const prep_step *s = how->steps; s; s = s->next) {
        if (s->kind != PREP_PERMUTE) continue;
        if (rank != 0 && rank != (int)s->count)
            return fail(PARAMETER_MISMATCH, "one step permutes %d axes and another %zu", rank,
                        s->count);
        int64_t inverse[MAX_RANK];
        rank = (int)s->count;
        for (int i = 0; i < rank; i++) inverse[s->begin[i]] = i;
        for (int i = 0; i < rank; i++) position[i] = inverse[position[i]];
    }
    *out = *model;
    return rank > 0 ? layout_permute(out, position, rank) : OK;
}

/* Follows the axes through the steps, from a layout of `rank` axes. */
typedef struct axis_trace {
    int rank;
    axis_layout layout;
    int64_t source[MAX_RANK]; /* the tensor's axis that is at each place */
} axis_trace;

static void trace_reorder(axis_trace *t, const int64_t *order) {
    const axis_trace before = *t;
    for (int i = 0; i < t->rank; i++) t->source[i] = before.source[order[i]];
}

static ov_status_e trace_layout(axis_trace *t, const axis_layout *wanted) {
    if (layout_is_empty(wanted) || layout_is_empty(&t->layout)) return OK;
    int64_t order[MAX_RANK];
    axis_layout to = *wanted;
    prep_raise_layout(&to, t->rank);
    TRY(layout_order(&t->layout, &to, t->rank, order));
    trace_reorder(t, order);
    t->layout = to;
    return OK;
}

static ov_status_e trace_steps(axis_trace *t, const prep_step *steps, const axis_layout *model) {
    for (int i = 0; i < t->rank; i++) t->source[i] = i;
    for (const prep_step *s = steps; s; s = s->next) {
        axis_layout to;
        if (s->kind == PREP_LAYOUT) {
            TRY(layout_parse(s->text, &to));
            TRY(trace_layout(t, layout_is_empty(&to) ? model : &to));
        } else if (s->kind == PREP_PERMUTE && (int)s->count == t->rank) {
            trace_reorder(t, s->begin);
            TRY(layout_permute(&t->layout, s->begin, t->rank));
        }
    }
    return trace_layout(t, model);
}

static void set_dim(bounded_shape *s, int axis, int64_t dim) {
    s->shape.dims[axis] = s->max[axis] = dim;
    s->min[axis] = dim == UNKNOWN ? 0 : dim;
}

static ov_status_e set_named_dim(bounded_shape *s, const axis_layout *l, const char *name,
                                 int64_t dim) {
    int axis;
    if (s->shape.rank == UNKNOWN && l->gap == NO_GAP) {
        s->shape.rank = l->count;
        for (int i = 0; i < l->count; i++) set_dim(s, i, UNKNOWN);
    }
    if (!layout_find(l, name, &axis))
        return fail(PARAMETER_MISMATCH, "expected a tensor layout with the axis %s, got %s", name,
                    LAYOUT_TEXT(l));
    axis_layout full;
    TRY(layout_expand(l, s->shape.rank, &full));
    set_dim(s, axis < 0 ? axis + s->shape.rank : axis, dim);
    return OK;
}

static int64_t named_dim(const shape *s, const axis_layout *l, const char *name) {
    int axis;
    return layout_find(l, name, &axis) ? shape_dim(s, axis) : UNKNOWN;
}

static bool changes_color(const recipe *how, ov_color_format_e to) {
    for (const prep_step *s = how->steps; s; s = s->next)
        if (s->kind == PREP_COLOR && s->choice == (int)to) return true;
    return false;
}

/* The model's shape, taken back through the layouts. Also finds the size to resize to. */
static ov_status_e find_tensor_shape(const recipe *how, const graph_port *port, prep_state *p,
                                     bounded_shape *out) {
    const bounded_shape model = port_bounds(port);
    axis_trace t = {.rank = model.shape.rank, .layout = p->layout};
    *out = model;
    if (t.rank != UNKNOWN) {
        const int added = prep_raise_layout(&t.layout, t.rank);
        /* A given shape may have any rank, if a custom step then makes it fit. */
        const ov_status_e traced = trace_steps(&t, how->steps, &p->final_layout);
        if (traced != OK && !how->shape) return traced;
        out->shape.rank -= added;
        for (int i = 0; traced == OK && i < t.rank; i++) {
            const int64_t axis = t.source[i] - added;
            if (axis < 0) continue;
            out->shape.dims[axis] = model.shape.dims[i];
            out->min[axis] = model.min[i];
            out->max[axis] = model.max[i];
        }
    }
    const axis_layout *last = layout_is_empty(&p->final_layout) ? &t.layout : &p->final_layout;
    p->final_height = named_dim(&model.shape, last, "H");
    p->final_width = named_dim(&model.shape, last, "W");
    if (how->shape)
        *out = *how->shape;
    else if (how->color == RGBX || how->color == BGRX)
        TRY(set_named_dim(out, &p->layout, "C", 4));
    else if (how->color != UNDEFINE && how->color != GRAY && changes_color(how, GRAY))
        TRY(set_named_dim(out, &p->layout, "C", 3));
    if (!how->has_size) return check_layout_fits(&p->layout, &out->shape);
    TRY(set_named_dim(out, &p->layout, "H", how->height));
    return set_named_dim(out, &p->layout, "W", how->width);
}

static int64_t halves(int64_t dim, int64_t count) {
    return dim == UNKNOWN ? UNKNOWN : dim / 2 * count;
}

/* Turns the shape of an image into that of one of its YUV planes. */
static ov_status_e find_plane_shape(const prep_state *p, size_t plane, bounded_shape *s) {
    if (strcmp(LAYOUT_TEXT(&p->layout), "[N,H,W,C]") != 0)
        return fail(PARAMETER_MISMATCH, "YUV data has the layout [N,H,W,C], got %s",
                    LAYOUT_TEXT(&p->layout));
    TRY(set_named_dim(s, &p->layout, "C", p->color == NV12_TWO_PLANES && plane > 0 ? 2 : 1));
    const int64_t height = s->shape.dims[1], width = s->shape.dims[2];
    if (height % 2 == 1 || width % 2 == 1)
        return fail(PARAMETER_MISMATCH,
                    "YUV data needs an even height and width, got %" PRId64 " by %" PRId64, height,
                    width);
    set_dim(s, 1, halves(height, color_plane_count(p->color) == 1 ? 3 : plane == 0 ? 2 : 1));
    set_dim(s, 2, halves(width, plane == 0 ? 2 : 1));
    return OK;
}

static const char *with_suffix(graph *g, const char *name, const char *suffix) {
    const size_t size = strlen(name) + strlen(suffix) + 2;
    char *text = graph_alloc(g, size, 1);
    if (text) (void)snprintf(text, size, "%s/%s", name, suffix);
    return text;
}

static void name_plane(graph *g, graph_port *port, const graph_port *old, const char *suffix) {
    const char *node_name = old->value->producer->name;
    if (!node_name && old->names.count > 0) node_name = old->names.items[0];
    if (node_name)
        port->value->producer->name =
            suffix ? with_suffix(g, node_name, suffix) : graph_text(g, node_name);
    for (size_t i = 0; i < old->names.count; i++) {
        const char *name =
            suffix ? with_suffix(g, old->names.items[i], suffix) : old->names.items[i];
        if (name) graph_add_name(g, &port->names, name);
    }
    port->value->names = graph_copy_names(g, &port->names);
}

static ov_status_e add_planes(const recipe *how, const graph_port *old, const bounded_shape *image,
                              prep_state *p) {
    graph *g = p->rewrite->to;
    const size_t planes = color_plane_count(how->color);
    for (size_t i = 0; i < planes; i++) {
        bounded_shape s = *image;
        if (color_is_yuv(how->color)) TRY(find_plane_shape(p, i, &s));
        p->planes[i] =
            graph_add_input(g, how->type == DYNAMIC ? old->value->type : how->type, &s.shape, NULL);
        TRY(graph_take_status(g));
        graph_port *port = &g->inputs[g->input_count - 1];
        port_set_bounds(g, port, &s);
        port->layout = layout_to_store(g, &p->layout);
        if (planes == 1 || how->plane_names[i]) name_plane(g, port, old, how->plane_names[i]);
        TRY(graph_take_status(g));
    }
    return OK;
}

static bool is_blank(const recipe *how) {
    return how->type == DYNAMIC && !how->tensor_layout && !how->model_layout &&
           how->color == UNDEFINE && !how->shape && !how->has_size && !how->steps;
}

static ov_status_e add_input(rewrite *r, size_t index, const recipe *how) {
    if (is_blank(how)) {
        rewrite_add_input(r, index, NULL);
        return graph_take_status(r->to);
    }
    const graph_port *old = &r->from->inputs[index];
    prep_state p = {.rewrite = r, .color = how->color, .final_type = old->value->type};
    bounded_shape image;
    TRY(layout_parse(how->model_layout ? how->model_layout : old->layout, &p.final_layout));
    TRY(check_layout_fits(&p.final_layout, &old->value->shape));
    TRY(find_tensor_layout(how, &p.final_layout, &p.layout));
    TRY(find_tensor_shape(how, old, &p, &image));
    TRY(add_planes(how, old, &image, &p));
    TRY(prep_run(&p, how->steps));
    if (!shape_compatible(&p.planes[0]->shape, &old->value->shape))
        return fail(PARAMETER_MISMATCH, "the steps give the shape %s, but the model expects %s",
                    SHAPE_TEXT(&p.planes[0]->shape), SHAPE_TEXT(&old->value->shape));
    r->map[old->value->id] = p.planes[0];
    return OK;
}

/* ---- Outputs ---- */

/* A tensor name belongs to one value. */
static void move_names(graph *g, const name_list *names, value *from, value *to) {
    if (from == to || value_is_from(from, &op_parameter)) return;
    size_t kept = 0;
    for (size_t i = 0; i < from->names.count; i++) {
        const char *name = from->names.items[i];
        if (name_list_has(names, name))
            graph_add_name(g, &to->names, name);
        else
            from->names.items[kept++] = name;
    }
    from->names.count = kept;
}

static ov_status_e add_output(rewrite *r, size_t index, const recipe *how) {
    const graph_port *old = &r->from->outputs[index];
    value *given = rewrite_get(r, old->value);
    prep_state p = {.rewrite = r,
                    .planes = {given},
                    .color = how->color,
                    .is_output = true,
                    .final_type = how->type,
                    .final_height = UNKNOWN,
                    .final_width = UNKNOWN};
    TRY(graph_take_status(r->to));
    if (!is_blank(how)) {
        TRY(layout_parse(how->model_layout ? how->model_layout : old->layout, &p.layout));
        TRY(layout_parse(how->tensor_layout, &p.final_layout));
        TRY(check_layout_fits(&p.layout, &given->shape));
        TRY(prep_run(&p, how->steps));
        TRY(check_layout_fits(&p.layout, &p.planes[0]->shape));
        move_names(r->to, &old->names, given, p.planes[0]);
    }
    rewrite_add_output(r, index, p.planes[0]);
    TRY(graph_take_status(r->to));
    if (is_blank(how)) return OK;
    r->to->outputs[index].layout = layout_to_store(r->to, &p.layout);
    if (p.planes[0] != given) r->to->outputs[index].dim_names = (name_list){0};
    return graph_take_status(r->to);
}

static ov_status_e blame(ov_status_e status, const char *side, const graph_port *ports,
                         size_t index) {
    if (status == OK) return OK;
    if (ports[index].names.count == 0) return fail_within(status, "%s %zu", side, index);
    return fail_within(status, "%s \"%.200s\"", side, ports[index].names.items[0]);
}

static ov_status_e rebuild(rewrite *r, const recipe *recipes) {
    const graph *g = r->from;
    TRY(graph_take_status(r->to));
    for (size_t i = 0; i < g->input_count; i++)
        TRY(blame(add_input(r, i, &recipes[i]), "input", g->inputs, i));
    rewrite_nodes(r, NULL);
    TRY(graph_take_status(r->to));
    for (size_t i = 0; i < g->output_count; i++)
        TRY(blame(add_output(r, i, &recipes[g->input_count + i]), "output", g->outputs, i));
    return OK;
}

ov_status_e preprocess_apply(const graph *g, const recipe *recipes, graph **out) {
    rewrite r;
    TRY(rewrite_begin(&r, g, NULL));
    graph_fail(r.to, rebuild(&r, recipes));
    return rewrite_end(&r, out);
}
