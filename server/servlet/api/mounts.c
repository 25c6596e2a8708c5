/* The eg_ functions that take a mount: its routes, its mapper and its state. */
#include "eagerd_hooks.h"
#include "servlet/loader/site.h"
#include "servlet/request/handle.h"

int eg_route(eg_mount *mount, const char *pattern, eg_handler handler) {
    if (!mount_is_opening(mount))
        return EG_ESTATE;
    const char *problem = "the pattern or the handler is NULL";
    if (pattern && handler)
        problem =
            router_add(&mount->router, &mount->arena, mount->location->label, pattern, handler);
    if (!problem) {
        mount->router.newest->handle_name = handle_name_route(mount->router.newest->label);
        return 0;
    }
    diag_add(mount->module->site->diag, mount->pos,
             "module \"%s\" at %s has a bad route \"%s\": %s", mount->module->descriptor->name,
             mount->location->label, pattern ? pattern : "", problem);
    return EG_EINVAL;
}

int eg_route_streamed(eg_mount *mount, const char *pattern, eg_handler handler) {
    int error = eg_route(mount, pattern, handler);
    if (!error)
        mount->router.newest->is_streamed = true;
    return error;
}

int eg_set_mapper(eg_mount *mount, eg_handler mapper) {
    if (!mount_is_opening(mount))
        return EG_ESTATE;
    mount->mapper = mapper;
    return 0;
}

const char *eg_mount_path(eg_mount *mount) {
    return mount->location->path.text;
}

int eg_mount_set_state(eg_mount *mount, void *state) {
    if (!mount_is_opening(mount) || mount->module->descriptor->state_size > 0)
        return EG_ESTATE;
    mount->state = state;
    return 0;
}

void *eg_mount_state(eg_mount *mount) {
    return mount->state;
}
