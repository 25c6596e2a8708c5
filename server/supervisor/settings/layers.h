/* The live layers of each executor's settings: the config centres', and eagerctl's on top. The
 * supervisor keeps them, so they outlast reloads and crashes; a generation is only ever told the
 * merged values. */
#pragma once

#include "config/build/centre_value.h"
#include "supervisor/state.h"

/* The config that the layers are merged with. */
struct basis {
    const struct config *config;
    bool reloaded; /* it is a reload's: where its file differs from the current, the file wins */
};

static inline struct basis current_basis(const struct supervisor *supervisor) {
    return (struct basis){.config = &supervisor->current->config};
}

/* A copy of eagerctl's layer for that executor, as it is on that basis. */
struct settings_layer layers_get(struct supervisor *supervisor, struct basis basis, size_t index);

/* Replaces it, on the current basis, unless the result is not valid. Returns the changes, which it
 * has logged, or NULL after a report. */
json_t *layers_put(struct supervisor *supervisor, size_t index, const struct settings_layer *layer,
                   struct diagnostics *diag);

/* Whether all merge, now that a centre has that value. The errors are at its lines. */
bool layers_check(struct supervisor *supervisor, struct basis basis,
                  const struct centre_value *value, struct diagnostics *diag);

/* Each executor's settings now, to be freed; and the changes since then, which it has logged. */
struct resolved_settings *layers_capture(struct supervisor *supervisor);
json_t *layers_log_since(struct supervisor *supervisor, const struct resolved_settings *before);

/* After any has changed, or the file: a centre's value that was refused may fit now. */
void layers_note_change(struct supervisor *supervisor);

/* For a generation: an array as config.executors, of {Name: number}. NULL after a report. */
json_t *layers_merge(struct supervisor *supervisor, struct basis basis, struct diagnostics *diag);

/* Call it just before the basis becomes the current one. Returns the changes, which it has logged.
 */
json_t *layers_rebase(struct supervisor *supervisor, struct basis basis);

/* For a basis that has been checked. */
struct resolved_settings layers_resolved(struct supervisor *supervisor, struct basis basis,
                                         size_t index);

/* For the status: {Name: {"value", "text", "source"}}. */
json_t *layers_describe(struct supervisor *supervisor, struct basis basis, size_t index);

void layers_free(struct supervisor *supervisor);
