/* Finds the line that applies to a mount, and stores its value in the module's struct. */
#include "servlet/loader/directives.h"

#include "base/files.h"
#include "base/must.h"
#include "config/build/features.h"
#include "config/schema/value.h"
#include "servlet/loader/declarations.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Checking the lines ---- */

/* A module's *reach* marks, by number, the line groups that apply at its mounts and filters; it is
 * NULL if there are none. A host's groups do not apply to a mount or filter of the top level, since
 * all hosts share that. */
static void note_reach(const struct config *config, const struct location_config *location,
                       bool **reach, struct arena *arena) {
    for (const struct line_group *group = location->module_lines.innermost; group;
         group = group->outer) {
        if (!*reach)
            *reach = must(arena_zalloc(arena, config->module_line_count * sizeof **reach));
        (*reach)[group->number] = true;
    }
}

/* A host's line outside any location would lose, at every path, to one in <Location />. */
static void check_not_outranked(const struct config *config, const struct module_line *line,
                                struct diagnostics *diag) {
    const struct node *node = line->node;
    const struct line_group *root = config->hosts[0].locations[0].module_lines.innermost;
    const struct module_line *other = root ? line_group_find(config, root, node->name) : NULL;
    if (other && other->path)
        diag_add(diag, node->pos,
                 "%s has no effect here; the top level's <Location /> has one at %s:%u, which "
                 "wins, so put this one in a <Location> of the host",
                 node->name, other->node->pos.file, other->node->pos.line);
}

static void check_module_line(const struct config *config, const struct eg_module *modules,
                              bool *const *reaches, const struct module_line *line,
                              struct diagnostics *diag) {
    const struct node *node = line->node;
    struct nearest nearest = {.wanted = node->name};
    const char *declarer = NULL;
    bool used = false, adds_up = false;
    for (size_t i = 0; i < config->module_count; i++) {
        struct declaration found;
        if (declaration_find(module_rules(&modules[i]), node->name, &found)) {
            declarer = modules[i].descriptor->name;
            used = true; /* and scopes_build checks the line */
            adds_up |= (found.flags & EG_ADDS_UP) != 0;
        }
        if (!declaration_find(module_directives(&modules[i]), node->name, &found))
            continue;
        declarer = modules[i].descriptor->name;
        if ((!line->path && !line->host->is_virtual) || (reaches[i] && reaches[i][line->group])) {
            used = true;
            declaration_check_line(&found, line, diag);
        }
    }
    for (size_t i = 0; !declarer && !diag_is_full(diag) && i < config->module_count; i++) {
        declarations_offer(module_directives(&modules[i]), &nearest);
        declarations_offer(module_rules(&modules[i]), &nearest);
    }
    if (!declarer)
        directive_report_unknown(node, nearest, diag);
    else if (!used)
        diag_add(diag, node->pos,
                 "%s has no effect here; it belongs beside the SetHandler or Filter of %s, or "
                 "around that%s",
                 node->name, declarer,
                 line->host->is_virtual ? ", in this <VirtualHost>: one at the top level is "
                                          "shared by all hosts, with the top level's settings"
                                        : "");
    else if (line->host->is_virtual && !line->path && !adds_up)
        check_not_outranked(config, line, diag);
}

void directives_check_lines(const struct config *config, const struct eg_module *modules,
                            struct diagnostics *diag) {
    struct arena scratch = {0};
    bool **reaches = must(arena_zalloc(&scratch, (config->module_count + 1) * sizeof *reaches));
    for (size_t i = 0; i < config->location_count; i++)
        if (config->locations[i].handler.mount == &config->locations[i])
            note_reach(config, &config->locations[i], &reaches[config->locations[i].handler.module],
                       &scratch);
    for (size_t i = 0; i < config->filter_count; i++)
        if (config->filters[i].location)
            note_reach(config, config->filters[i].location, &reaches[config->filters[i].module],
                       &scratch);
    for (size_t i = 0; i < config->module_line_count; i++)
        check_module_line(config, modules, reaches, &config->module_lines[i], diag);
    arena_release(&scratch);
}

/* ---- Filling a mount ---- */

static const struct node *setting_for(const struct config *config, const char *name,
                                      const struct location_config *location) {
    for (const struct line_group *group = location->module_lines.innermost; group;
         group = group->outer) {
        const struct module_line *found = line_group_find(config, group, name);
        if (found)
            return found->node;
    }
    return NULL;
}

static void *field_of(const struct eg_mount *mount, const struct declaration *declaration) {
    return (char *)mount->state + declaration->directive->offset;
}

/* A bad value has been reported already, and is stored as 0. */
static void store_number(struct eg_mount *mount, const struct declaration *declaration,
                         const char *word) {
    struct diagnostics ignored = {0};
    int64_t number = 0;
    value_read(&declaration->row, word, &number, NOWHERE, &ignored);
    diag_free(&ignored);
    if (declaration->directive->size == sizeof(int))
        memcpy(field_of(mount, declaration), &(int){(int)number}, sizeof(int));
    else
        memcpy(field_of(mount, declaration), &number, sizeof number);
}

static void store(struct eg_mount *mount, const struct config *config,
                  const struct declaration *declaration, const char *const *words, size_t count) {
    const void *value = words[0];
    if (directive_is_number(&declaration->row)) {
        store_number(mount, declaration, words[0]);
        return;
    }
    if (declaration->row.type == VALUE_PATH)
        value = path_resolve(&mount->arena, config->document->root, words[0]);
    if (declaration->directive->type == EG_WORDS)
        value = memcpy(must(arena_zalloc(&mount->arena, (count + 1) * sizeof *words)),
                       (const void *)words, count * sizeof *words);
    memcpy(field_of(mount, declaration), (const void *)&value, sizeof value);
}

/* Returns NULL after an error, whose message never repeats what is written. */
static const char *read_secret(struct eg_mount *mount, const struct config *config,
                               const struct directive *row, const struct node *node,
                               struct diagnostics *diag) {
    struct plugin_option secret =
        plugin_option_parse(&mount->arena, config->document->root, "its value", node->words[0]);
    if (secret.origin != OPTION_WRITTEN)
        return plugin_read_option(&(struct plugin_config){.pos = node->pos, .label = row->name},
                                  &secret, &mount->arena, diag);
    diag_add(diag, node->pos,
             "%s is a secret, so it must not stand in the config; write: %s env:VARIABLE, or: %s "
             "file:PATH",
             row->name, row->name, row->name);
    return NULL;
}

void directives_fill(struct eg_mount *mount, const struct config *config,
                     struct diagnostics *diag) {
    const eg_descriptor *descriptor = mount->module->descriptor;
    if (descriptor->state_size > 0)
        mount->state = must(arena_zalloc(&mount->arena, descriptor->state_size));
    struct declaration each;
    for (size_t i = 0; declaration_at(module_directives(mount->module), i, &each); i++) {
        const struct node *node = setting_for(config, each.row.name, mount->location);
        bool is_given = node && node->word_count > 0;
        if (is_given && (each.flags & EG_SECRET))
            store(mount, config, &each,
                  &(const char *){read_secret(mount, config, &each.row, node, diag)}, 1);
        else if (is_given)
            store(mount, config, &each, node->words, node->word_count);
        else if (each.row.fallback)
            store(mount, config, &each, &each.row.fallback, 1);
        else if (!node && (each.flags & EG_REQUIRED))
            diag_add(diag, mount->pos, "module \"%s\" at %s needs a line: %s %s", descriptor->name,
                     mount->location->label, each.row.name, each.row.syntax);
    }
}

const char *directives_path(const struct eg_mount *mount, const char *name) {
    struct declaration found;
    const char *path = NULL;
    if (declaration_find(module_directives(mount->module), name, &found) &&
        found.row.type == VALUE_PATH)
        memcpy((void *)&path, field_of(mount, &found), sizeof path);
    return path;
}

void directives_check_folders(const struct eg_mount *mount, const struct config *config,
                              struct diagnostics *diag) {
    if (!mount->module)
        return;
    struct declaration each;
    for (size_t i = 0; declaration_at(module_directives(mount->module), i, &each); i++) {
        const eg_directive *row = each.directive;
        const char *path = row->type == EG_FOLDER ? directives_path(mount, row->name) : NULL;
        if (!path)
            continue;
        struct stat status;
        bool exists = stat(path, &status) == 0;
        if (exists && S_ISDIR(status.st_mode) && access(path, X_OK) == 0)
            continue;
        const char *problem = strerror(exists && !S_ISDIR(status.st_mode) ? ENOTDIR : errno);
        const struct node *node = setting_for(config, row->name, mount->location);
        diag_add(diag, node ? node->pos : mount->pos, "%s %s: %s", row->name, path, problem);
    }
}
