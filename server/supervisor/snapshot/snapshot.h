/* What a generation runs from: the resolved config, and private copies of its modules. So whatever
 * happens to the deployed files, a respawn or a rollback gets what has worked before. */
#pragma once

#include "config/config.h"
#include "ipc/json.h"
#include "tls/credentials.h"

struct snapshot {
    int references; /* the loop's thread only */
    struct document document;
    struct config config;
    struct credentials credentials; /* kept in memory, and given only to a front */
    struct buffer packed;           /* the document, while it is being stored */
    const char *folder;             /* NULL until it is stored */
    const char *document_file;      /* the packed document's path, in `folder` */
    const char **copies; /* the path of each module's copy, indexed like config.modules */
    json_t *types;       /* for snapshot_type_of; NULL until snapshot_take_ready */
};

struct snapshot *snapshot_new(void);

/* The next three may block. The snapshot can be released wherever they fail. */

bool snapshot_read(struct snapshot *snapshot, const struct document_source *source,
                   struct diagnostics *diag);
bool snapshot_store(struct snapshot *snapshot, struct diagnostics *diag);

/* {"config", "certificates": whether they differ,
 * "modules": [{"name", "change": "added|changed|removed"}]} */
json_t *snapshot_compare(const struct snapshot *before, const struct snapshot *after);
bool snapshot_is_unchanged(const json_t *changes);

/* Records from a "ready" message which executors are modules' own pools, and which module provides
 * each plugin type. Only the first message counts, so that settings that were valid stay valid. */
void snapshot_take_ready(struct snapshot *snapshot, const json_t *ready);

/* What provides the type of a Notify or ConfigCentre line: {"module", and "per_minute" or
 * "every_ms"}. */
static inline const json_t *snapshot_type_of(const struct snapshot *snapshot,
                                             const struct plugin_config *line) {
    const char *kind = line->kind == PLUGIN_CENTRE ? "centres" : "notifiers";
    return json_array_get(json_object_get(snapshot->types, kind), line->index);
}

static inline struct snapshot *snapshot_keep(struct snapshot *snapshot) {
    snapshot->references++;
    return snapshot;
}

/* The last release removes the folder. Does nothing for NULL. */
void snapshot_release(struct snapshot *snapshot);

/* Removes all snapshot folders, such as those that an earlier server has left. */
void snapshots_prune(const char *runtime_dir);
