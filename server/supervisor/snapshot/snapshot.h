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
    struct credentials credentials; /* which are never stored */
    struct buffer packed;           /* the document, while it is being stored */
    const char *folder;             /* NULL until it is stored */
    const char *document_file;      /* in the folder, like the copies */
    const char **copies;            /* as config.modules */
    json_t *types;                  /* for snapshot_type_of; NULL until it has learnt */
};

struct snapshot *snapshot_new(void);

/* All of these may block. However far they get, the snapshot can be released. */

bool snapshot_read(struct snapshot *snapshot, const struct document_source *source,
                   struct diagnostics *diag);
bool snapshot_store(struct snapshot *snapshot, struct diagnostics *diag);

/* {"config", "certificates": whether they differ,
 * "modules": [{"name", "change": "added|changed|removed"}]} */
json_t *snapshot_compare(const struct snapshot *before, const struct snapshot *after);
bool snapshot_is_unchanged(const json_t *changes);

/* Notes which executors are modules' own pools, and which module has each type, as its first
 * generation that is ready says. Later ones change nothing, so settings that were valid stay so. */
void snapshot_take_ready(struct snapshot *snapshot, const json_t *ready);

/* Of a notifier or a centre: {"module", and "per_minute" or "every_ms"}. */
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

/* Removes those that an earlier server has left. */
void snapshots_prune(const char *runtime_dir);
