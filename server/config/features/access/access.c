/* Parses Require, and works out which lines apply at each location. */
#include "config/features/builder.h"

enum {
    MAX_REQUIREMENTS = 10000
};

static void read_subnets(struct builder *builder, const struct node *node,
                         struct requirement *requirement) {
    if (node->word_count == 1)
        diag_add(builder->diag, node->pos,
                 "Require ip lacks an address; write: Require ip 10.0.0.0/8");
    for (size_t i = 1; i < node->word_count; i++) {
        struct subnet subnet;
        const char *problem = subnet_read(&subnet, node->words[i]);
        if (problem)
            diag_add(builder->diag, node->pos, "Require ip: \"%s\" %s", node->words[i], problem);
        else
            *ARENA_ADD(&builder->config->arena, requirement->subnets, requirement->subnet_count) =
                subnet;
    }
}

/* An invalid line denies everyone. */
static enum requirement_kind read_kind(struct builder *builder, const struct node *node) {
    const char *name = node->words[0], *problem = NULL;
    const char *word = node->word_count == 2 ? node->words[1] : "";
    if (eg_strcasecmp(name, "all") == 0) {
        if (eg_strcasecmp(word, "granted") == 0)
            return REQUIRE_ANYBODY;
        if (eg_strcasecmp(word, "denied") != 0)
            problem = "write \"Require all granted\" or \"Require all denied\"";
    } else if (eg_strcasecmp(name, "local") == 0) {
        if (node->word_count == 1)
            return REQUIRE_LOCAL;
        problem = "it takes no argument";
    } else if (eg_strcasecmp(name, "not") == 0) {
        problem = "eagerd does not support it; name those who may come in";
    } else if (strpbrk(name, ".:")) {
        problem = "an address goes after \"Require ip\"";
    } else {
        return eg_strcasecmp(name, "ip") == 0 ? REQUIRE_IP : REQUIRE_PROVIDER;
    }
    if (problem)
        diag_add(builder->diag, node->pos, "Require %s: %s", name, problem);
    return REQUIRE_NOBODY;
}

void apply_require(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    if (!has_room_for(builder, node->pos, config->requirement_count, MAX_REQUIREMENTS,
                      "Require lines"))
        return;
    indexes_add(config, &builder->section->access.written, config->requirement_count);
    struct requirement *requirement = CONFIG_ADD(config, requirements, requirement_count);
    const char **words = must(arena_zalloc(&config->arena, node->word_count * sizeof *words));
    for (size_t i = 1; i < node->word_count; i++)
        words[i - 1] = node->words[i];
    requirement->name = (struct word){node->words[0], node->pos};
    requirement->words = words;
    requirement->path = builder->section->path.text;
    requirement->host = builder->host;
    requirement->section = config->location_count;
    requirement->kind = read_kind(builder, node);
    if (requirement->kind == REQUIRE_IP)
        read_subnets(builder, node, requirement);
    config->needs_local_address |= requirement->kind == REQUIRE_LOCAL;
}

/* Links the section's lines into a list. */
void resolve_requirements(struct builder *builder, struct location_config *section) {
    struct config *config = builder->config;
    const struct indexes *written = &section->access.written;
    for (size_t i = written->count; i-- > 0;) {
        struct requirement *requirement = &config->requirements[written->items[i]];
        /* In httpd the later section replaces the earlier one, so joining their lines could admit
         * clients that httpd denies. */
        const struct requirement *later = section->access.requirements;
        if (later && later->section != requirement->section)
            diag_add(builder->diag, later->name.pos,
                     "%s already has a Require at %s:%u; put all its lines in one section",
                     later->path, requirement->name.pos.file, requirement->name.pos.line);
        requirement->next = section->access.requirements;
        section->access.requirements = requirement;
    }
}

/* The Require lines of the innermost section that has any replace all outer ones. */
void merge_access(struct builder *builder, const struct merge *merge) {
    if (merge->own->access.requirements)
        merge->location->access.requirements = merge->own->access.requirements;
    else if (merge->shared->access.requirements)
        merge->location->access.requirements = merge->shared->access.requirements;
    merge_guards(builder, merge);
}
