/* Checks the config's module lines, and gives each mount the values of its eg_directive rows. */
#pragma once

#include "servlet/loader/mount.h"

/* Reports each module line that no module declares, that is misplaced, or that has a bad value.
 * `modules` is parallel to config.modules. */
void directives_check_lines(const struct config *config, const struct eg_module *modules,
                            struct diagnostics *diag);

/* Allocates the mount's state, and stores the defaults and the config's values in it. */
void directives_fill(struct eg_mount *mount, const struct config *config, struct diagnostics *diag);

/* Reports each EG_FOLDER of the mount that cannot be entered. An unused mount has none. */
void directives_check_folders(const struct eg_mount *mount, const struct config *config,
                              struct diagnostics *diag);

/* The mount's value of that EG_PATH or EG_FOLDER directive; or NULL. */
const char *directives_path(const struct eg_mount *mount, const char *name);
