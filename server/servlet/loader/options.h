/* The directives that modules declare: checks their tables, and stores their values in each mount.
 */
#pragma once

#include "servlet/loader/mount.h"

/* Reports what is wrong with a module's own table. */
bool options_check_table(const struct eg_module *module, struct diagnostics *diag);

/* Reports each of the config's module lines that no module declares, that is misplaced, or
 * that has a bad value. `modules` is as config.modules; one that did not load has no descriptor. */
void options_check(const struct config *config, const struct eg_module *modules,
                   struct diagnostics *diag);

/* Gives the mount its module's struct, with the defaults and the config's values in it. */
void options_fill(struct eg_mount *mount, const struct config *config, struct diagnostics *diag);

/* Reports each EG_FOLDER of the mount that cannot be entered. Harmless on one that is all zero. */
void options_check_folders(const struct eg_mount *mount, const struct config *config,
                           struct diagnostics *diag);

/* The mount's value of that EG_PATH or EG_FOLDER directive. NULL if it has none. */
const char *options_path(const struct eg_mount *mount, const char *name);

/* For -L. */
void options_print(const struct eg_module *module);
