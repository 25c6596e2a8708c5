/* The front spools request bodies in the same folder, as the same user, so this check is also its
 * check. */
#include "servlet/bodies/store.h"

#include "base/files.h"
#include "base/log.h"
#include "base/private_fds.h"

#include <string.h>

bool body_store_open(struct body_store *store, const struct config *config,
                     struct diagnostics *diag) {
    *store = (struct body_store){.folder = config->process.spool_dir.text,
                                 .response_limit = config->limits.buffered_responses};
    int result = make_folders(store->folder, 0700);
    const char *problem = result == 0 ? "takes no files" : "cannot be created";
    if (result == 0)
        result = open_nameless(store->folder, "eagerd-body");

    if (result >= 0)
        private_fd_close(result);
    else if (config->process.spool_dir.pos.file)
        return diag_add(diag, config->process.spool_dir.pos, "SpoolDir %s %s: %s", store->folder,
                        problem, strerror(-result));
    else /* A read-only container that never sees a large body is fine without. */
        log_core(LEVEL_WARN, "%s %s: %s; large bodies get 500 until SpoolDir is set", store->folder,
                 problem, strerror(-result));

    store->spooler = executor_create_internal("spool");
    return true;
}

void body_store_close(struct body_store *store) {
    if (store->spooler)
        executor_destroy(store->spooler);
    store->spooler = NULL;
}
