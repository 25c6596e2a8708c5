/* The eg_ functions for what lasts as long as a request: memory, cleanups and attributes. */
#include "servlet/request/request.h"

struct attribute {
    const char *name;
    void *value;
    struct attribute *next;
};

void *eg_alloc(eg_request *req, size_t size) {
    RESOLVE(req, NULL);
    GUARD(req);
    return arena_zalloc(&req->arena, size);
}

char *eg_format(eg_request *req, const char *format, ...) {
    RESOLVE(req, NULL);
    GUARD(req);
    va_list arguments;
    va_start(arguments, format);
    char *text = format ? arena_vformat(&req->arena, NULL, format, arguments) : NULL;
    va_end(arguments);
    return text;
}

int eg_add_cleanup(eg_request *req, void (*cleanup)(void *data), void *data) {
    PIN(req);
    if (is_handle(req) && cleanup)
        cleanup(data);
    if (is_handle(req))
        return EG_ECLOSED;
    GUARD(req);
    if (!cleanup)
        return EG_EINVAL;
    struct cleanup *entry = arena_alloc(&req->arena, sizeof *entry);
    if (!entry) {
        cleanup(data);
        return EG_ENOMEM;
    }
    *entry = (struct cleanup){cleanup, data, *request_callers_mount(req), req->cleanups};
    req->cleanups = entry;
    return 0;
}

int eg_set_attribute(eg_request *req, const char *name, void *value) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    if (!name)
        return EG_EINVAL;
    struct attribute *attribute = arena_alloc(&req->arena, sizeof *attribute);
    if (!attribute || !(name = arena_string(&req->arena, name)))
        return EG_ENOMEM;
    *attribute = (struct attribute){name, value, req->attributes};
    req->attributes = attribute;
    return 0;
}

void *eg_attribute(eg_request *req, const char *name) {
    RESOLVE(req, NULL);
    GUARD(req);
    for (const struct attribute *attribute = req->attributes; name && attribute;
         attribute = attribute->next)
        if (strcmp(attribute->name, name) == 0)
            return attribute->value;
    return NULL;
}
