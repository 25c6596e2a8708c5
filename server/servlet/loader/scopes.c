/* Applies the lines of eg_rule directives to build each location's interceptor states. A state is
 * built from scratch for each set of lines, so a module needs no function to merge or copy one.
 * Neighbouring locations with the same lines share a state. */
#include "servlet/loader/scopes.h"

#include "base/files.h"
#include "base/log.h"
#include "base/must.h"
#include "servlet/loader/declarations.h"
#include "servlet/loader/providers.h"
#include "servlet/loader/site.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Lines around many locations are applied anew for each that has lines of its own. */
    MAX_APPLIED_BYTES = 64 << 20
};

struct eg_subnet {
    struct subnet range;
};

struct line {
    const struct module_line *module_line;
    const eg_rule *rule;
    const char **words;
    size_t depth, bytes;
    bool is_bad, is_blamed; /* it has an error; the error of a whole state was reported at it */
    bool has_been_applied, needs_require;
};

/* The module's lines of one line_group. */
struct run {
    struct line *lines;
    size_t count;
    bool meets_require;
};

/* The work of building one module's states. */
struct eg_scope {
    struct site *site;
    struct diagnostics *diag;
    const struct eg_module *module;
    struct line *lines; /* outermost first */
    size_t line_count;
    struct run *runs; /* by the number of their group */
    size_t *chosen;   /* the numbers of the runs that apply at the location, innermost first */
    size_t chosen_count;
    struct line *line;  /* being applied */
    bool *has_reported; /* parallel to config.requirements */
};

/* ---- For a rule ---- */

void *eg_scope_alloc(eg_scope *scope, size_t size) {
    return must(arena_zalloc(&scope->site->scopes.arena, size));
}

char *eg_scope_format(eg_scope *scope, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vformat(&scope->site->scopes.arena, NULL, format, arguments);
    va_end(arguments);
    return must(text);
}

/* A file that has gone since the deploy must not keep a crashed server down. */
const char *eg_scope_file(eg_scope *scope, const char *path) {
    struct site *site = scope->site;
    const struct line *line = scope->line;
    path = path_resolve(&site->scopes.arena, site->config->document->root, path);
    if (line->has_been_applied)
        return path;
    struct stat status;
    bool is_readable = stat(path, &status) == 0 && access(path, R_OK) == 0;
    if (is_readable && S_ISREG(status.st_mode))
        return path;
    struct diagnostics warnings = {0};
    diag_add(site->is_repeat ? &warnings : scope->diag, line->module_line->node->pos, "%s %s: %s",
             line->rule->name, path, is_readable ? "it is not a regular file" : strerror(errno));
    log_diagnostics(LEVEL_WARN, &warnings);
    diag_free(&warnings);
    return path;
}

size_t eg_scope_depth(eg_scope *scope) {
    return scope->line->depth;
}

void eg_scope_needs_require(eg_scope *scope) {
    scope->line->needs_require = true;
}

const char *eg_scope_subnet(eg_scope *scope, const char *text, const eg_subnet **subnet) {
    eg_subnet *read = eg_scope_alloc(scope, sizeof *read);
    const char *problem = subnet_read(&read->range, text);
    *subnet = read;
    return problem ? eg_scope_format(scope, "\"%s\" %s", text, problem) : NULL;
}

int eg_subnet_holds(const eg_subnet *subnet, const char *address) {
    union address host;
    return address && address_read(&host, address) && subnet_holds(&subnet->range, &host);
}

/* ---- Building ---- */

static int outermost_first(const void *left, const void *right) {
    const struct line *a = left, *b = right;
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    if (a->module_line->group != b->module_line->group)
        return a->module_line->group < b->module_line->group ? -1 : 1;
    return (a->module_line > b->module_line) - (a->module_line < b->module_line);
}

static void gather_lines(struct eg_scope *scope) {
    const struct config *config = scope->site->config;
    scope->lines = must(calloc(config->module_line_count + 1, sizeof *scope->lines));
    for (size_t i = 0; i < config->module_line_count; i++) {
        const struct module_line *module_line = &config->module_lines[i];
        const struct node *node = module_line->node;
        struct declaration found;
        if (!declaration_find(module_rules(scope->module), node->name, &found))
            continue;
        const char **words = eg_scope_alloc(scope, (node->word_count + 1) * sizeof *words);
        size_t bytes = strlen(node->name);
        for (size_t j = 0; j < node->word_count; j++) {
            words[j] = node->words[j];
            bytes += 1 + strlen(words[j]);
        }
        /* A line has the same rank wherever it applies, so its own location will do. */
        struct location_config own = {.host = module_line->host,
                                      .path.text = module_line->path ? module_line->path : "/"};
        scope->lines[scope->line_count++] = (struct line){
            module_line, found.rule,
            words,       scope_rank(module_line->host, module_line->path, &own),
            bytes,       .is_bad = !declaration_check_line(&found, module_line, scope->diag)};
    }
    qsort(scope->lines, scope->line_count, sizeof *scope->lines, outermost_first);
}

static void gather_runs(struct eg_scope *scope) {
    scope->runs = must(calloc(scope->site->config->module_line_count + 1, sizeof *scope->runs));
    scope->chosen = must(calloc(scope->line_count + 1, sizeof *scope->chosen));
    for (size_t i = scope->line_count; i-- > 0;) {
        struct run *run = &scope->runs[scope->lines[i].module_line->group];
        run->lines = &scope->lines[i];
        run->count++;
    }
}

/* The location's first Require line that names a provider of the module; or NULL. */
static const struct requirement *own_requirement(const struct eg_scope *scope,
                                                 const struct location_config *location) {
    const struct requirement *line = location->access.requirements;
    while (line && provider_module_of(scope->site, line) != scope->module)
        line = line->next;
    return line;
}

/* Chooses the runs that apply at the location. Returns whether they differ from the last choice. */
static bool choose_runs(struct eg_scope *scope, const struct location_config *location) {
    bool has_changed = false, has_require = own_requirement(scope, location) != NULL;
    size_t count = 0;
    for (const struct line_group *group = location->module_lines.innermost; group;
         group = group->outer) {
        struct run *run = &scope->runs[group->number];
        if (run->count == 0)
            continue;
        run->meets_require |= has_require;
        has_changed |= scope->chosen[count] != group->number;
        scope->chosen[count++] = group->number;
    }
    has_changed |= count != scope->chosen_count;
    scope->chosen_count = count;
    return has_changed;
}

static bool is_past_limit(const struct eg_scope *scope) {
    return scope->site->scopes.applied_bytes > MAX_APPLIED_BYTES;
}

/* Counts a line that is about to be applied, and returns whether it may be. */
static bool charge(struct eg_scope *scope, const struct line *line) {
    scope->site->scopes.applied_bytes += line->bytes;
    return !is_past_limit(scope) ||
           diag_add(scope->diag, line->module_line->node->pos,
                    "%s: the modules' lines come to more than 64M, counting each once for each "
                    "location that adds to it; move some into the sections that need them",
                    line->rule->name);
}

static void apply_line(struct eg_scope *scope, struct line *line, void *state) {
    scope->line = line;
    const char *problem = line->rule->apply(scope, state, line->words);
    line->has_been_applied = true;
    line->is_bad = problem != NULL;
    if (problem)
        diag_add(scope->diag, line->module_line->node->pos, "%s: %s", line->rule->name, problem);
}

/* NULL if no line is chosen. If a bad line was left out, the state is not checked. */
static void *build_state(struct eg_scope *scope, bool *is_whole) {
    const eg_interceptor *interceptor = interceptor_of(scope->module);
    struct line *last = NULL;
    void *state = NULL;
    *is_whole = true;
    for (size_t i = scope->chosen_count; i-- > 0;) {
        const struct run *run = &scope->runs[scope->chosen[i]];
        state = state ? state : eg_scope_alloc(scope, interceptor->state_size);
        for (size_t j = 0; j < run->count; j++) {
            last = &run->lines[j];
            if (!charge(scope, last)) {
                *is_whole = false;
                return NULL;
            }
            if (!last->is_bad)
                apply_line(scope, last, state);
            *is_whole &= !last->is_bad;
        }
    }
    if (!last || !*is_whole || last->is_blamed || !interceptor->check)
        return state;
    const char *problem = interceptor->check(state);
    last->is_blamed = problem != NULL;
    if (problem)
        diag_add(scope->diag, last->module_line->node->pos, "%s", problem);
    return state;
}

static void check_requirements(struct eg_scope *scope, const struct location_config *location,
                               const void *state) {
    const eg_interceptor *interceptor = interceptor_of(scope->module);
    const struct requirement *line = own_requirement(scope, location);
    if (!line || !interceptor->check_required)
        return;
    bool *has_reported = &scope->has_reported[line - scope->site->config->requirements];
    const char *problem = *has_reported ? NULL : interceptor->check_required(state);
    if (!problem)
        return;
    *has_reported = true;
    diag_add(scope->diag, line->name.pos, "Require %s at %s: %s", line->name.text, location->label,
             problem);
}

static void add_interception(struct eg_scope *scope, size_t location, void *state) {
    struct scopes *scopes = &scope->site->scopes;
    if (!scopes->by_location)
        scopes->by_location = eg_scope_alloc(scope, scope->site->config->location_count *
                                                        sizeof(struct interception *));
    struct interception *added = eg_scope_alloc(scope, sizeof *added);
    *added = (struct interception){scope->module, interceptor_of(scope->module), state,
                                   scopes->by_location[location]};
    scopes->by_location[location] = added;
}

static void build_for_module(struct eg_scope *scope) {
    const struct config *config = scope->site->config;
    bool is_whole = true;
    const void *blank = eg_scope_alloc(scope, interceptor_of(scope->module)->state_size);
    void *state = NULL;
    for (size_t i = 0; i < config->location_count && !is_past_limit(scope); i++) {
        if (choose_runs(scope, &config->locations[i]))
            state = build_state(scope, &is_whole);
        if (state)
            add_interception(scope, i, state);
        if (is_whole)
            check_requirements(scope, &config->locations[i], state ? state : blank);
    }
    for (const struct line *line = scope->lines; line < scope->lines + scope->line_count; line++)
        if (line->needs_require && !scope->runs[line->module_line->group].meets_require &&
            scope->diag->count == 0)
            diag_add(scope->diag, line->module_line->node->pos,
                     "%s guards nothing without a Require line for its module, beside it or in a "
                     "<Location> that it covers",
                     line->rule->name);
}

void scopes_build(struct site *site, struct diagnostics *diag) {
    const struct config *config = site->config;
    for (size_t i = config->module_count; i-- > 0;) { /* backwards, as each is put first */
        if (!interceptor_of(&site->modules[i]))
            continue;
        struct eg_scope scope = {.site = site, .diag = diag, .module = &site->modules[i]};
        scope.has_reported = must(calloc(config->requirement_count + 1, sizeof(bool)));
        gather_lines(&scope);
        gather_runs(&scope);
        current_module = scope.module;
        build_for_module(&scope);
        current_module = NULL;
        free(scope.has_reported);
        free(scope.lines);
        free(scope.runs);
        free(scope.chosen);
    }
}
