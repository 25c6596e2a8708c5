/* Each row is turned into one of the core's, so both kinds are parsed, refused and listed alike. */
#include "servlet/loader/options.h"

#include "base/chars.h"
#include "base/files.h"
#include "base/list.h"
#include "base/must.h"
#include "config/build/features.h"
#include "config/build/unknown.h"
#include "config/schema/value.h"
#include "servlet/loader/rules.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_WORDS = 64
};

static const eg_directive *first_row(const struct eg_module *module) {
    static const eg_directive none = {0};
    return module->descriptor && module->descriptor->directives ? module->descriptor->directives
                                                                : &none;
}

static bool is_path(const eg_directive *row) {
    return row->type == EG_PATH || row->type == EG_FOLDER;
}

static bool is_text(const eg_directive *row) {
    return row->type == EG_TEXT || is_path(row) || row->type == EG_WORDS;
}

static struct directive as_core_row(const eg_directive *row) {
    static const char *const off_on[] = {"Off", "On", NULL};
    static const struct {
        enum value_type type;
        const char *syntax;
    } kinds[] = {[EG_TEXT] = {VALUE_WORD, "TEXT"},
                 [EG_PATH] = {VALUE_PATH, "PATH"},
                 [EG_NUMBER] = {VALUE_COUNT, "NUMBER"},
                 [EG_SIZE] = {VALUE_SIZE, "SIZE"},
                 [EG_DURATION] = {VALUE_DURATION, "DURATION"},
                 [EG_FLAG] = {VALUE_CHOICE, "On|Off"},
                 [EG_WORDS] = {VALUE_WORD, "WORD..."},
                 [EG_FOLDER] = {VALUE_PATH, "PATH"}};
    int64_t most =
        row->size == sizeof(int) ? INT_MAX : INT64_MAX - 1; /* INT64_MAX marks an overflow */
    return (struct directive){
        .name = row->name,
        .syntax = row->flags & EG_SECRET ? "env:VARIABLE|file:PATH" : kinds[row->type].syntax,
        .contexts = (row->flags & EG_LOCATION_ONLY ? 0 : IN_SERVER | IN_HOST) |
                    (row->flags & EG_SERVER_ONLY ? 0 : IN_LOCATION),
        .optional_words = row->type == EG_WORDS ? MAX_WORDS - 1 : 0,
        .type = kinds[row->type].type,
        .min = row->min > -most ? row->min : -most,
        .max = (row->max == 0 && row->min >= 0) || row->max > most ? most : row->max,
        .choices = off_on,
        .fallback = row->fallback,
        .derived = row->flags & EG_REQUIRED ? "none; it is required" : NULL,
        .help = row->help ? row->help : ""};
}

/* ---- The table ---- */

static bool field_fits(const eg_directive *row) {
    if (is_text(row))
        return row->type_class == __builtin_classify_type(row->name) && row->size == sizeof(char *);
    return row->type_class != __builtin_classify_type(row->name) &&
           row->type_class != __builtin_classify_type(1.0) &&
           (row->size == sizeof(int) || row->size == sizeof(long long));
}

/* Past the end of a table is whatever the linker put there, which seldom looks like a row. */
static bool is_a_row(const eg_directive *row) {
    return dladdr(row->name, &(Dl_info){0}) && row->size > 0 && row->size < 1 << 20;
}

static const char *row_problem(const struct eg_module *module, const eg_directive *row) {
    size_t plain = 0;
    while (is_alphanumeric(row->name[plain]))
        plain++;
    if (plain == 0 || row->name[plain])
        return "a name is letters and digits";
    if (directive_find(row->name))
        return "the server has one of that name";
    for (const eg_directive *other = first_row(module); other < row; other++)
        if (eg_strcasecmp(other->name, row->name) == 0)
            return "it is declared twice";
    if (row->type < EG_TEXT || row->type > EG_FOLDER)
        return "it has no type";
    if (!field_fits(row))
        return is_text(row) ? "its field must be a const char *"
                            : "its field must be an int or a long long";
    if (row->offset > module->descriptor->state_size ||
        row->size > module->descriptor->state_size - row->offset)
        return "its field is outside the struct; EG_MODULE needs .state_size = sizeof(that struct)";
    if (row->flags & ~(unsigned)(EG_REQUIRED | EG_SERVER_ONLY | EG_LOCATION_ONLY | EG_SECRET))
        return "its flags can be EG_REQUIRED, EG_SERVER_ONLY, EG_LOCATION_ONLY and EG_SECRET; for "
               "lines that add up, write an eg_rule";
    if ((row->flags & EG_SECRET) && (row->type != EG_TEXT || row->fallback))
        return "EG_SECRET is for an EG_TEXT with no fallback";
    if (as_core_row(row).contexts == 0)
        return "it is allowed nowhere";
    return NULL;
}

bool options_check_table(const struct eg_module *module, struct diagnostics *diag) {
    unsigned earlier_errors = diag->count;
    for (const eg_directive *row = first_row(module); row->name; row++) {
        if (row != first_row(module) && !is_a_row(row))
            return diag_add(diag, module->config->pos,
                            "module \"%s\" has no directive after \"%s\": a row needs an "
                            "EG_FIELD, and the table must end with {0}",
                            module->descriptor->name, row[-1].name);
        const char *problem = row_problem(module, row);
        struct diagnostics bad_default = {0};
        if (!problem && row->fallback && !is_text(row)) {
            struct directive core = as_core_row(row);
            if (!value_read(&core, row->fallback, &(int64_t){0}, NOWHERE, &bad_default))
                problem = "its default is not a value that it allows";
        }
        diag_free(&bad_default);
        if (problem)
            diag_add(diag, module->config->pos, "module \"%s\" has a bad directive \"%s\": %s",
                     module->descriptor->name, row->name, problem);
    }
    return diag->count == earlier_errors;
}

/* ---- The config ---- */

static const eg_directive *find_row(const struct eg_module *module, const char *name) {
    const eg_directive *row = first_row(module);
    while (row->name && eg_strcasecmp(row->name, name) != 0)
        row++;
    return row->name ? row : NULL;
}

/* The groups of lines that hold where a module is mounted or filters. A host's do not reach a mount
 * or a filter of the top level, which all hosts share. */
struct reach {
    bool *groups; /* by number; NULL if there are none */
};

static void note_reach(const struct config *config, const struct location_config *location,
                       struct reach *reach) {
    for (const struct line_group *group = location->module_lines.innermost; group;
         group = group->outer) {
        if (!reach->groups)
            reach->groups = must(calloc(config->module_line_count + 1, sizeof *reach->groups));
        reach->groups[group->number] = true;
    }
}

static bool reaches_a_mount(const struct module_line *module_line, const struct reach *reach) {
    return (!module_line->path && !module_line->host->is_virtual) ||
           (reach->groups && reach->groups[module_line->group]);
}

static void check_use(const eg_directive *row, const struct module_line *module_line,
                      struct diagnostics *diag) {
    struct directive core = as_core_row(row);
    const struct node *node = module_line->node;
    enum context outside = module_line->host->is_virtual ? IN_HOST : IN_SERVER;
    if (directive_check_context(&core, node, module_line->path ? IN_LOCATION : outside, diag) &&
        directive_check_words(&core, node, diag) && !is_text(row))
        value_read(&core, node->words[0], &(int64_t){0}, node->pos, diag);
}

/* A host's line outside any location would lose, at every path, to one in <Location />. */
static void check_not_outranked(const struct config *config, const struct module_line *module_line,
                                struct diagnostics *diag) {
    const struct node *node = module_line->node;
    const struct line_group *root = config->hosts[0].locations[0].module_lines.innermost;
    const struct module_line *other = root ? line_group_find(config, root, node->name) : NULL;
    if (other && other->path)
        diag_add(diag, node->pos,
                 "%s has no effect here; the top level's <Location /> has one at %s:%u, which "
                 "wins, so put this one in a <Location> of the host",
                 node->name, other->node->pos.file, other->node->pos.line);
}

static void check_module_line(const struct config *config, const struct eg_module *modules,
                              const struct reach *reaches, const struct module_line *module_line,
                              struct diagnostics *diag) {
    const struct node *node = module_line->node;
    struct nearest nearest = {.wanted = node->name};
    const char *declarer = NULL;
    bool used = false, adds_up = false;
    for (size_t i = 0; i < config->module_count; i++) {
        const eg_directive *row = find_row(&modules[i], node->name);
        const eg_rule *rule = rules_find(&modules[i], node->name); /* scopes_build checks it */
        used |= rule != NULL;
        adds_up |= rule && (rule->flags & EG_ADDS_UP);
        if (row || rule)
            declarer = modules[i].descriptor->name;
        if (row && reaches_a_mount(module_line, &reaches[i])) {
            used = true;
            check_use(row, module_line, diag);
        }
    }
    for (size_t i = 0; !declarer && !diag_is_full(diag) && i < config->module_count; i++) {
        for (const eg_directive *row = first_row(&modules[i]); row->name; row++)
            nearest_offer(&nearest, row->name);
        for (const eg_rule *rule = rules_of(&modules[i]); rule->name; rule++)
            nearest_offer(&nearest, rule->name);
    }
    if (!declarer)
        directive_report_unknown(node, nearest, diag);
    else if (!used)
        diag_add(diag, node->pos,
                 "%s has no effect here; it belongs beside the SetHandler or Filter of %s, or "
                 "around that%s",
                 node->name, declarer,
                 module_line->host->is_virtual
                     ? ", in this <VirtualHost>: one at the top level is "
                       "shared by all hosts, with the top level's settings"
                     : "");
    else if (module_line->host->is_virtual && !module_line->path && !adds_up)
        check_not_outranked(config, module_line, diag);
}

void options_check(const struct config *config, const struct eg_module *modules,
                   struct diagnostics *diag) {
    struct reach *reaches = must(calloc(config->module_count + 1, sizeof *reaches));
    for (size_t i = 0; i < config->location_count; i++)
        if (config->locations[i].handler.mount == &config->locations[i])
            note_reach(config, &config->locations[i],
                       &reaches[config->locations[i].handler.module]);
    for (size_t i = 0; i < config->filter_count; i++)
        if (config->filters[i].location)
            note_reach(config, config->filters[i].location, &reaches[config->filters[i].module]);
    for (size_t i = 0; i < config->module_line_count; i++)
        check_module_line(config, modules, reaches, &config->module_lines[i], diag);
    for (size_t i = 0; i < config->module_count; i++)
        free(reaches[i].groups);
    free(reaches);
}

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

/* A bad value has been reported already. */
static void store(struct eg_mount *mount, const struct config *config, const eg_directive *row,
                  const char *word) {
    void *field = (char *)mount->state + row->offset;
    struct directive core = as_core_row(row);
    struct diagnostics ignored = {0};
    int64_t number = 0;
    if (is_path(row))
        word = path_resolve(&mount->arena, config->document->root, word);
    if (!is_text(row))
        value_read(&core, word, &number, NOWHERE, &ignored);
    diag_free(&ignored);
    if (is_text(row))
        memcpy(field, (const void *)&word, sizeof word);
    else if (row->size == sizeof(int))
        memcpy(field, &(int){(int)number}, sizeof(int));
    else
        memcpy(field, &number, sizeof number);
}

/* NULL after a report, which never repeats what is written. */
static const char *read_secret(struct eg_mount *mount, const struct config *config,
                               const eg_directive *row, const struct node *node,
                               struct diagnostics *diag) {
    struct plugin_option secret =
        option_locate(&mount->arena, config->document->root, "its value", node->words[0]);
    if (secret.origin != OPTION_WRITTEN)
        return plugin_read_option(&(struct plugin_config){.pos = node->pos, .label = row->name},
                                  &secret, &mount->arena, diag);
    diag_add(diag, node->pos,
             "%s is a secret, so it must not stand in the config; write: %s env:VARIABLE, or: %s "
             "file:PATH",
             row->name, row->name, row->name);
    return NULL;
}

static void store_words(struct eg_mount *mount, const eg_directive *row, const char *const *words,
                        size_t count) {
    void *list = must(arena_zalloc(&mount->arena, (count + 1) * sizeof *words));
    memcpy(list, (const void *)words, count * sizeof *words);
    memcpy((char *)mount->state + row->offset, (const void *)&list, sizeof list);
}

void options_fill(struct eg_mount *mount, const struct config *config, struct diagnostics *diag) {
    const eg_descriptor *descriptor = mount->module->descriptor;
    if (descriptor->state_size > 0)
        mount->state = must(arena_zalloc(&mount->arena, descriptor->state_size));
    for (const eg_directive *row = first_row(mount->module); row->name; row++) {
        const struct node *node = setting_for(config, row->name, mount->location);
        const char *word = node && node->word_count > 0 ? node->words[0] : row->fallback;
        if (word && node && (row->flags & EG_SECRET))
            word = read_secret(mount, config, row, node, diag);
        if (word && row->type == EG_WORDS)
            store_words(mount, row, word == row->fallback ? &word : node->words,
                        word == row->fallback ? 1 : node->word_count);
        else if (word)
            store(mount, config, row, word);
        else if (!node && (row->flags & EG_REQUIRED))
            diag_add(diag, mount->pos, "module \"%s\" at %s needs a line: %s %s", descriptor->name,
                     mount->location->label, row->name, as_core_row(row).syntax);
    }
}

const char *options_path(const struct eg_mount *mount, const char *name) {
    const eg_directive *row = find_row(mount->module, name);
    const char *path = NULL;
    if (row && is_path(row))
        memcpy((void *)&path, (const char *)mount->state + row->offset, sizeof path);
    return path;
}

void options_check_folders(const struct eg_mount *mount, const struct config *config,
                           struct diagnostics *diag) {
    if (!mount->module)
        return;
    for (const eg_directive *row = first_row(mount->module); row->name; row++) {
        const char *path = row->type == EG_FOLDER ? options_path(mount, row->name) : NULL;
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

void options_print(const struct eg_module *module) {
    for (const eg_directive *row = first_row(module); row->name; row++) {
        struct directive core = as_core_row(row);
        directive_print(&core);
        printf("\tModule: %s\n", module->descriptor->name);
    }
    rules_print(module);
}
