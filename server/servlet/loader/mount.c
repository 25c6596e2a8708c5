/* Calls a module's init and fini for one mount. */
#include "servlet/loader/mount.h"

#include "base/log.h"

/* The mount whose init this thread is in. Thread-local, so that other threads cannot add routes. */
static _Thread_local const struct eg_mount *opening;

bool mount_is_opening(const struct eg_mount *mount) {
    return mount == opening;
}

bool mount_open(struct eg_mount *mount, struct diagnostics *diag) {
    struct eg_module *module = mount->module;
    const struct location_config *location = mount->location;
    const char *path = location->label;
    unsigned earlier_errors = diag->count;
    opening = mount;
    module_enter(module);
    int result = module->descriptor->init ? module->descriptor->init(mount) : 0;
    module_enter(NULL);
    opening = NULL;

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
                    module_last_logged());
}

void mount_close(struct eg_mount *mount) {
    current_module = mount->module;
    if (mount->initialised && mount->module->descriptor->fini)
        mount->module->descriptor->fini(mount);
    current_module = NULL;
    mount->initialised = false;
}
