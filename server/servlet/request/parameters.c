/* Decodes and searches path parameters, queries and urlencoded forms. */
#include "base/percent.h"
#include "servlet/request/request.h"

#include <stdlib.h>

enum {
    /* Longer lists are sorted. Path parameters never are, so threads can share them unlocked. */
    FEW_PARAMETERS = MAX_ROUTE_SEGMENTS
};

static bool add_parameter(struct eg_request *request, struct parameters *parameters,
                          struct parameter parameter) {
    struct parameter *items =
        arena_grow(&request->arena, parameters->items, parameters->count, sizeof parameter);
    if (!items || !parameter.value)
        return false;
    parameters->items = items;
    items[parameters->count++] = parameter;
    return true;
}

static bool decode_path(struct eg_request *request) {
    const char *rest = mount_path_below(request->mount, request->path);
    for (size_t i = 0; i < request->route->segment_count; i++) {
        const struct segment *segment = &request->route->segments[i];
        rest += *rest == '/';
        size_t size = segment->kind == SEGMENT_REST ? strlen(rest) : strcspn(rest, "/");
        if (segment->kind != SEGMENT_LITERAL &&
            !add_parameter(
                request, &request->path_parameters,
                (struct parameter){segment->text, arena_copy(&request->arena, rest, size)}))
            return false;
        rest += size;
    }
    return true;
}

static const char *decode_form_text(char *text) {
    for (char *at = strchrnul(text, '+'); *at; at++)
        *at = (char)(*at == '+' ? ' ' : *at);
    percent_decode(text);
    return text;
}

bool request_decode_pairs(struct eg_request *request, const char *text,
                          struct parameters *parameters) {
    char *rest = arena_string(&request->arena, text);
    if (!rest)
        return false;
    for (char *value; (value = strsep(&rest, "&"));) {
        if (!*value)
            continue;
        const char *name = decode_form_text(strsep(&value, "="));
        if (!add_parameter(request, parameters,
                           (struct parameter){name, value ? decode_form_text(value) : ""}))
            return false;
    }
    return true;
}

struct numbered_parameter {
    struct parameter parameter;
    size_t number;
};

static int by_name_and_number(const void *left, const void *right) {
    const struct numbered_parameter *a = left, *b = right;
    int order = strcmp(a->parameter.name, b->parameter.name);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

/* Without sorting, a handler that reads each of many values would take quadratic time. False when
 * memory runs out. */
static bool sort_if_many(struct parameters *parameters) {
    if (parameters->count <= FEW_PARAMETERS || parameters->is_sorted)
        return true;
    struct numbered_parameter *all = malloc(parameters->count * sizeof *all);
    if (!all)
        return false;
    for (size_t i = 0; i < parameters->count; i++)
        all[i] = (struct numbered_parameter){parameters->items[i], i};
    qsort(all, parameters->count, sizeof *all, by_name_and_number);
    for (size_t i = 0; i < parameters->count; i++)
        parameters->items[i] = all[i].parameter;
    free(all);
    parameters->is_sorted = true;
    return true;
}

/* The query is sorted here, since it is read without the request's guard. */
bool request_decode_parameters(struct eg_request *request) {
    struct parameters *query = &request->query_parameters;
    if (!decode_path(request))
        return false;
    if (!request->query ||
        (request_decode_pairs(request, request->query, query) && sort_if_many(query)))
        return true;
    *query = (struct parameters){0};
    return false;
}

static const char *find_sorted(const struct parameters *parameters, const char *name,
                               size_t index) {
    size_t first = 0;
    for (size_t end = parameters->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (strcmp(parameters->items[middle].name, name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    if (index >= parameters->count - first)
        return NULL;
    const struct parameter *found = &parameters->items[first + index];
    return strcmp(found->name, name) == 0 ? found->value : NULL;
}

const char *parameters_find(struct parameters *parameters, const char *name, size_t index) {
    if (name && sort_if_many(parameters) && parameters->is_sorted)
        return find_sorted(parameters, name, index);
    for (size_t i = 0; name && i < parameters->count; i++)
        if (strcmp(parameters->items[i].name, name) == 0 && index-- == 0)
            return parameters->items[i].value;
    return NULL;
}
