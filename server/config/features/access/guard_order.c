/* eagerd merges locations from the shortest path to the longest. httpd merges them in file order,
 * the top level's before a host's. This file follows both orders for the guards (Require and
 * AuthUserFile lines), and refuses a config in which the results differ. */
#include "config/features/builder.h"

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
    const struct node *first; /* the other lines are among its later siblings */
    const char *path;
    bool is_in_host;
    bool has_conditions;  /* Require lines that check_conditions must still check */
    bool names_provider;  /* a Require in the section names a module's provider */
    size_t order;         /* of the section in the file */
    bool ends_with_slash; /* written as /a/, which in httpd does not cover /a */
    const struct guard_lines *reported_with; /* avoids repeating an error */
};

/* The lines of each kind that apply at a location, in eagerd and in httpd. A location without
 * guards of its own shares the enclosing location's struct. Before merging, only `in_eagerd` is
 * set. */
struct guards {
    struct guard_lines *in_eagerd[GUARD_KINDS];
    const struct guard_lines *in_httpd[GUARD_KINDS];
    const struct location_config *outer; /* what location_outer_guard returns */
    size_t path_size;                    /* of the only request path that `outer` applies to */
};

static struct guards *copy_guards(struct builder *builder, const struct guards *guards) {
    struct guards *copy = must(arena_alloc(&builder->config->arena, sizeof *copy));
    *copy = guards ? *guards : (struct guards){0};
    return copy;
}

/* httpd treats brackets as a wildcard, and never matches a path with a doubled slash. An access
 * rule in such a section would cover different paths in eagerd, so it is refused. */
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

void record_guards(struct builder *builder, const struct node *node) {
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
        section->access.guards->in_eagerd[kind] = lines;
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
                            struct guard_lines *in_eagerd, const struct guard_lines *in_httpd) {
    if (in_eagerd->reported_with == in_httpd)
        return;
    in_eagerd->reported_with = in_httpd;
    const char *name = GUARD_NAMES[in_eagerd->kind];
    struct arena *arena = &builder->config->arena;
    const char *remedy = must(
        strcmp(in_eagerd->path, in_httpd->path) == 0
            ? arena_format(arena, "write the path of both sections alike, with or without a slash")
        : in_httpd->is_in_host && !in_eagerd->is_in_host
            ? arena_format(arena,
                           "in that <VirtualHost>, below its <Location %s>, add a <Location %s> "
                           "with the %s that is meant",
                           in_httpd->path, in_eagerd->path, name)
            : arena_format(arena,
                           "if this one is meant, move <Location %s> below <Location %s>, and "
                           "otherwise remove it",
                           in_eagerd->path, in_httpd->path));
    diag_add(builder->diag, in_eagerd->first->pos,
             "%s: eagerd would apply this %s, and httpd the one at %s:%u; %s",
             location->label ? location->label : location->path.text, name,
             in_httpd->first->pos.file, in_httpd->first->pos.line, remedy);
}

/* ---- Merging ---- */

/* Whether `lines` replace `earlier`, which may be NULL. The lines of <Location /a/> do not replace
 * the lines of <Location /a>, because httpd still applies the latter to /a itself. */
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
        struct guard_lines *lines = later->access.guards->in_eagerd[kind];
        /* resolve_requirements refuses any second section with a Require. */
        if (lines && (kind == GUARD_REQUIRE ||
                      replaces(builder, first, lines, first->access.guards->in_eagerd[kind])))
            first->access.guards->in_eagerd[kind] = lines;
    }
}

/* Refuses a Require line that httpd may skip because of an <IfModule !NAME>, if httpd would then
 * apply other lines: the section's remaining lines, or `earlier`. */
static void check_conditions(struct builder *builder, struct guard_lines *lines,
                             const struct guard_lines *earlier) {
    const struct node *conditional = NULL;
    bool has_others = earlier != NULL;
    for (const struct node *line = lines->first; line; line = node_find(line->next, "Require")) {
        bool denies = line->word_count == 2 && eg_strcasecmp(line->words[1], "denied") == 0;
        conditional = line->condition && !denies ? line : conditional;
        has_others |= !line->condition;
    }
    /* check again for the next host, which may have `earlier` lines */
    lines->has_conditions = conditional && !has_others;
    if (conditional && has_others)
        diag_add(builder->diag, conditional->pos,
                 "this Require would let clients in only because eagerd lacks a module that httpd "
                 "may have, by the %s %s> of %s:%u; remove the condition, or the line",
                 conditional->condition->name, conditional->condition->words[0],
                 conditional->condition->pos.file, conditional->condition->pos.line);
}

static void overlay(struct builder *builder, struct location_config *location,
                    const struct guards *section) {
    struct guards *guards = location->access.guards;
    for (enum guard_kind kind = 0; section && kind < GUARD_KINDS; kind++) {
        struct guard_lines *lines = section->in_eagerd[kind];
        if (lines && lines->has_conditions)
            check_conditions(builder, lines, guards->in_eagerd[kind]);
        if (lines && replaces(builder, location, lines, guards->in_eagerd[kind]))
            guards->in_eagerd[kind] = lines;
        if (lines && (!guards->in_httpd[kind] || is_later_in_httpd(lines, guards->in_httpd[kind])))
            guards->in_httpd[kind] = lines;
    }
}

void merge_guards(struct builder *builder, const struct merge *merge) {
    struct location_config *location = merge->location;
    if (!merge->shared->access.guards && !merge->own->access.guards)
        return;
    struct guards *guards = location->access.guards = copy_guards(builder, location->access.guards);
    overlay(builder, location, merge->shared->access.guards);
    overlay(builder, location, merge->own->access.guards);
    const struct guard_lines *require = guards->in_eagerd[GUARD_REQUIRE];
    bool has_slash = false, has_plain_require = false;
    for (enum guard_kind kind = 0; kind < GUARD_KINDS; kind++) {
        struct guard_lines *in_eagerd = guards->in_eagerd[kind];
        if (!in_eagerd || (kind == GUARD_USER_FILE && !(require && require->names_provider)))
            continue;
        if (!are_alike(in_eagerd, guards->in_httpd[kind]))
            report_conflict(builder, location, in_eagerd, guards->in_httpd[kind]);
        if (strcmp(in_eagerd->path, location->path.text) != 0)
            continue;
        has_slash |= in_eagerd->ends_with_slash;
        has_plain_require |= kind == GUARD_REQUIRE && !in_eagerd->ends_with_slash;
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
