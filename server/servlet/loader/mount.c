/* init and fini, and the functions of eagerd.h that take a mount. */
#include "servlet/loader/mount.h"

#include "base/log.h"
#include "eagerd_hooks.h"
#include "servlet/request/handle.h"

/* Set only on the thread that is in an init, which is how the others are refused. */
static _Thread_local struct opening {
    struct eg_mount *mount;
    struct diagnostics *diag;
} opening;

bool mount_is_opening(const struct eg_mount *mount) {
    return mount == opening.mount;
}

int eg_route(eg_mount *mount, const char *pattern, eg_handler handler) {
    if (mount != opening.mount)
        return EG_ESTATE;
    const char *problem = "the pattern or the handler is NULL";
    if (pattern && handler)
        problem =
            router_add(&mount->router, &mount->arena, mount->location->label, pattern, handler);
    if (!problem) {
        mount->router.newest->handle_name = handle_name_route(mount->router.newest->label);
        return 0;
    }
    diag_add(opening.diag, mount->pos, "module \"%s\" at %s has a bad route \"%s\": %s",
               mount->module->descriptor->name, mount->location->label, pattern ? pattern : "",
               problem);
    return EG_EINVAL;
}

int eg_route_streamed(eg_mount *mount, const char *pattern, eg_handler handler) {
    int error = eg_route(mount, pattern, handler);
    if (!error)
        mount->router.newest->is_streamed = true;
    return error;
}

int eg_set_mapper(eg_mount *mount, eg_handler mapper) {
    if (mount != opening.mount)
        return EG_ESTATE;
    mount->mapper = mapper;
    return 0;
}

const char *eg_mount_path(eg_mount *mount) {
    return mount->location->path.text;
}

int eg_mount_set_state(eg_mount *mount, void *state) {
    if (mount != opening.mount || mount->module->descriptor->state_size > 0)
        return EG_ESTATE;
    mount->state = state;
    return 0;
}

void *eg_mount_state(eg_mount *mount) {
    return mount->state;
}

bool mount_open(struct eg_mount *mount, struct diagnostics *diag) {
    struct eg_module *module = mount->module;
    const struct location_config *location = mount->location;
    const char *path = location->label;
    unsigned earlier_errors = diag->count;
    opening = (struct opening){mount, diag};
    module_enter(module);
    int result = module->descriptor->init ? module->descriptor->init(mount) : 0;
    module_enter(NULL);
    opening = (struct opening){0};

    mount->initialised = result == 0;
    if (diag->count > earlier_errors)
        return false;
    if (mount->initialised && !mount->is_filter && !mount->router.root)
        log_core(LEVEL_WARN, "module \"%s\" has no route at %s, so all below that gets 404%s",
                 module->descriptor->name, path,
                 module->descriptor->init ? "" : "; its EG_MODULE names no .init");
    return mount->initialised ||
           diag_add(diag, mount->pos, "the init of module \"%s\" at %s returned %s%s",
                      module->descriptor->name, path, module_result(result).text,
                      module_complaint());
}

void mount_close(struct eg_mount *mount) {
    current_module = mount->module;
    if (mount->initialised && mount->module->descriptor->fini)
        mount->module->descriptor->fini(mount);
    current_module = NULL;
    mount->initialised = false;
}
