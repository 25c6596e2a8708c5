/* eagerd merges locations from the shortest path to the longest. httpd merges them in the order of
 * the file, the top level's before a host's. This file follows both orders for the lines that
 * decide who may come in, and refuses a config in which they disagree. */
#include "base/must.h"
#include "config/features/builder.h"
#include "eagerd.h"

enum guard_kind {
    GUARD_REQUIRE,
    GUARD_USER_FILE,
    GUARD_KINDS,
};

static const char *const GUARD_NAMES[GUARD_KINDS] = {
    [GUARD_REQUIRE] = "Require", [GUARD_USER_FILE] = "AuthUserFile"};

/* The lines of one kind in one <Location> section. */
struct guard_lines {
    enum guard_kind kind;
    const struct node *first; /* the others are among the nodes that follow it */
    const char *path;
    bool is_in_host;
    bool has_conditions;  /* they are Require lines, and check_conditions may yet refuse one */
    bool names_provider;  /* a Require line of the section names a module's */
    size_t order;         /* of the section in the file */
    bool ends_with_slash; /* as written, so that in httpd it does not cover `path` itself */
    const struct guard_lines *blamed; /* the last that it was reported with */
};

/* Which section's lines of each kind apply: here, and in httpd. Locations without lines of their
 * own share that of the one around them. A section that is yet to be merged has only `ours`. */
struct guards {
    struct guard_lines *ours[GUARD_KINDS];
    const struct guard_lines *httpds[GUARD_KINDS];
    const struct location_config *outer; /* for location_outer_guard, at a path of this size: */
    size_t path_size;
};

static struct guards *copy_guards(struct builder *builder, const struct guards *guards) {
    struct guards *copy = must(arena_alloc(&builder->config->arena, sizeof *copy));
    *copy = guards ? *guards : (struct guards){0};
    return copy;
}

/* httpd takes brackets for a wildcard, and matches no path with a doubled slash. So a guard there
 * would cover other paths than it does here. */
static void check_path(struct builder *builder, const struct node *section) {
    const char *path = section->words[0], *bracket = strchr(path, '[');
    const struct node *rule = section->children;
    while (rule && (!is_access_rule(rule->name) || eg_strcasecmp(rule->name, "Filter") == 0))
        rule = rule->next;
    if (rule && bracket && strchr(bracket, ']'))
        diag_add(builder->diag, section->pos,
                 "<Location %.200s>: wildcards like [a-z] are not supported, so its %s would not "
                 "apply where it does in httpd; write a <Location> for each path",
                 path, rule->name);
    else if (rule && strstr(path, "//"))
        diag_add(builder->diag, section->pos,
                 "<Location %.200s>: with a doubled slash, its %s applies to no request in httpd; "
                 "write one slash, or remove the section",
                 path, rule->name);
}

static bool names_a_provider(const struct config *config, const struct indexes *requirements) {
    for (size_t i = 0; i < requirements->count; i++)
        if (config->requirements[requirements->items[i]].kind == REQUIRE_PROVIDER)
            return true;
    return false;
}

void note_guards(struct builder *builder, const struct node *node) {
    struct location_config *section = builder->section;
    const char *written = node->words[0];
    check_path(builder, node);
    for (enum guard_kind kind = 0; kind < GUARD_KINDS; kind++) {
        const struct node *first = node_find(node->children, GUARD_NAMES[kind]);
        if (!first)
            continue;
        struct guard_lines *lines = must(arena_alloc(&builder->config->arena, sizeof *lines));
        *lines = (struct guard_lines){
            .kind = kind,
            .first = first,
            .path = section->path.text,
            .is_in_host = builder->host->is_virtual,
            .names_provider = names_a_provider(builder->config, &section->access.written),
            .has_conditions = kind == GUARD_REQUIRE,
            .order = section->order,
            .ends_with_slash = section->path.text[1] && written[strlen(written) - 1] == '/'};
        if (!section->access.guards)
            section->access.guards = copy_guards(builder, NULL);
        section->access.guards->ours[kind] = lines;
    }
}

/* ---- Comparing ---- */

static bool has_same_words(const struct node *a, const struct node *b) {
    size_t same = 0;
    while (same < a->word_count && same < b->word_count &&
           strcmp(a->words[same], b->words[same]) == 0)
        same++;
    return same == a->word_count && same == b->word_count;
}

static bool are_alike(const struct guard_lines *a, const struct guard_lines *b) {
    const char *name = GUARD_NAMES[a->kind];
    const struct node *left = a->first, *right = b->first;
    while (a != b && left && right && has_same_words(left, right)) {
        left = node_find(left->next, name);
        right = node_find(right->next, name);
    }
    return left == right;
}

static bool is_later_in_httpd(const struct guard_lines *a, const struct guard_lines *b) {
    return a->is_in_host != b->is_in_host ? a->is_in_host : a->order > b->order;
}

static void report_conflict(struct builder *builder, const struct location_config *location,
                            struct guard_lines *ours, const struct guard_lines *httpds) {
    if (ours->blamed == httpds)
        return;
    ours->blamed = httpds;
    const char *name = GUARD_NAMES[ours->kind];
    struct arena *arena = &builder->config->arena;
    const char *remedy = must(
        strcmp(ours->path, httpds->path) == 0
            ? arena_format(arena, "write the path of both sections alike, with or without a slash")
        : httpds->is_in_host && !ours->is_in_host
            ? arena_format(arena,
                           "in that <VirtualHost>, below its <Location %s>, add a <Location %s> "
                           "with the %s that is meant",
                           httpds->path, ours->path, name)
            : arena_format(arena,
                           "if this one is meant, move <Location %s> below <Location %s>, and "
                           "otherwise remove it",
                           ours->path, httpds->path));
    diag_add(builder->diag, ours->first->pos,
             "%s: eagerd would apply this %s, and httpd the one at %s:%u; %s",
             location->label ? location->label : location->path.text, name, httpds->first->pos.file,
             httpds->first->pos.line, remedy);
}

/* ---- Merging ---- */

/* Whether `lines` take the place of `earlier`, which may be NULL. Those of <Location /a/> do not
 * replace those of <Location /a>, which httpd would go on applying to /a itself. */
static bool replaces(struct builder *builder, const struct location_config *location,
                     struct guard_lines *lines, const struct guard_lines *earlier) {
    if (!earlier || !lines->ends_with_slash || earlier->ends_with_slash ||
        strcmp(earlier->path, lines->path) != 0)
        return true;
    if (!are_alike(lines, earlier))
        report_conflict(builder, location, lines, earlier);
    return false;
}

void combine_guards(struct builder *builder, struct location_config *first,
                    const struct location_config *later) {
    if (!first->access.guards || !later->access.guards) {
        first->access.guards = first->access.guards ? first->access.guards : later->access.guards;
        return;
    }
    for (enum guard_kind kind = 0; kind < GUARD_KINDS; kind++) {
        struct guard_lines *lines = later->access.guards->ours[kind];
        /* resolve_requirements refuses any second section with a Require. */
        if (lines && (kind == GUARD_REQUIRE ||
                      replaces(builder, first, lines, first->access.guards->ours[kind])))
            first->access.guards->ours[kind] = lines;
    }
}

/* If httpd skips a Require line, the lines beside it or else the `earlier` ones apply there. */
static void check_conditions(struct builder *builder, struct guard_lines *lines,
                             const struct guard_lines *earlier) {
    const struct node *doubtful = NULL;
    bool has_others = earlier != NULL;
    for (const struct node *line = lines->first; line; line = node_find(line->next, "Require")) {
        bool denies = line->word_count == 2 && eg_strcasecmp(line->words[1], "denied") == 0;
        doubtful = line->condition && !denies ? line : doubtful;
        has_others |= !line->condition;
    }
    lines->has_conditions = doubtful && !has_others; /* another host may yet have earlier ones */
    if (doubtful && has_others)
        diag_add(builder->diag, doubtful->pos,
                 "this Require would let clients in only because eagerd lacks a module that httpd "
                 "may have, by the %s %s> of %s:%u; remove the condition, or the line",
                 doubtful->condition->name, doubtful->condition->words[0],
                 doubtful->condition->pos.file, doubtful->condition->pos.line);
}

static void overlay(struct builder *builder, struct location_config *location,
                    const struct guards *section) {
    struct guards *guards = location->access.guards;
    for (enum guard_kind kind = 0; section && kind < GUARD_KINDS; kind++) {
        struct guard_lines *lines = section->ours[kind];
        if (lines && lines->has_conditions)
            check_conditions(builder, lines, guards->ours[kind]);
        if (lines && replaces(builder, location, lines, guards->ours[kind]))
            guards->ours[kind] = lines;
        if (lines && (!guards->httpds[kind] || is_later_in_httpd(lines, guards->httpds[kind])))
            guards->httpds[kind] = lines;
    }
}

void merge_guards(struct builder *builder, const struct merge *merge) {
    struct location_config *location = merge->location;
    if (!merge->shared->access.guards && !merge->own->access.guards)
        return;
    struct guards *guards = location->access.guards = copy_guards(builder, location->access.guards);
    overlay(builder, location, merge->shared->access.guards);
    overlay(builder, location, merge->own->access.guards);
    const struct guard_lines *require = guards->ours[GUARD_REQUIRE];
    bool has_slash = false, has_plain_require = false;
    for (enum guard_kind kind = 0; kind < GUARD_KINDS; kind++) {
        struct guard_lines *ours = guards->ours[kind];
        if (!ours || (kind == GUARD_USER_FILE && !(require && require->names_provider)))
            continue;
        if (!are_alike(ours, guards->httpds[kind]))
            report_conflict(builder, location, ours, guards->httpds[kind]);
        if (strcmp(ours->path, location->path.text) != 0)
            continue;
        has_slash |= ours->ends_with_slash;
        has_plain_require |= kind == GUARD_REQUIRE && !ours->ends_with_slash;
    }
    guards->outer = has_slash && !has_plain_require ? merge->outer : NULL;
    guards->path_size = strlen(location->path.text);
}

/* ---- For a request ---- */

const struct location_config *location_outer_guard(const struct location_config *location,
                                                   size_t path_size) {
    const struct guards *guards = location->access.guards;
    return guards && guards->path_size == path_size ? guards->outer : NULL;
}

bool locations_have_same_guards(const struct location_config *a, const struct location_config *b) {
    return a->access.guards == b->access.guards;
}
