/* Groups the hosts by address, indexes their names, and finds what no request could reach. */
#include "config/features/builder.h"

#include <stdlib.h>

enum {
    MAX_ADDRESSES = 10000, /* distinct addresses; host_key.group has 16 bits */
    MAX_PATTERNS = 100,    /* per address */
};

/* ---- Groups ---- */

struct member {
    struct host_address address;
    const struct host_config *host;
};

static int by_address_then_host(const void *left, const void *right) {
    const struct member *a = left, *b = right;
    int order = host_address_compare(&a->address, &b->address);
    return order ? order : (a->host > b->host) - (a->host < b->host);
}

static void add_to_group(struct config *config, struct host_group *group,
                         const struct host_config *host) {
    group->hosts = (const struct host_config **)must(arena_grow(
        &config->arena, (void *)group->hosts, group->host_count, sizeof(struct host_config *)));
    group->hosts[group->host_count++] = host;
    if (!group->nameless && !host->name.text && config->hosts[0].name.text)
        group->nameless = host;
}

static void make_groups(struct builder *builder) {
    struct config *config = builder->config;
    size_t count = 0;
    for (size_t i = 1; i < config->host_count; i++)
        count += config->hosts[i].address_count;
    struct member *members = must(calloc(count + 1, sizeof *members)), *next = members;
    for (size_t i = 1; i < config->host_count; i++)
        for (size_t j = 0; j < config->hosts[i].address_count; j++)
            *next++ = (struct member){config->hosts[i].addresses[j], &config->hosts[i]};
    qsort(members, count, sizeof *members, by_address_then_host);

    struct host_group *group = NULL;
    for (const struct member *member = members; member < members + count; member++) {
        if (!group || host_address_compare(&group->address, &member->address) != 0) {
            if (config->group_count > MAX_ADDRESSES) {
                diag_add(builder->diag, member->host->pos, "the hosts have more than %d addresses",
                         MAX_ADDRESSES);
                break;
            }
            group = CONFIG_ADD(config, groups, group_count);
            group->address = member->address;
        }
        add_to_group(config, group, member->host);
    }
    free(members);
}

/* ---- Names ---- */

static int by_text_then_host(const void *left, const void *right) {
    const struct host_name *a = left, *b = right;
    int order = strcmp(a->text, b->text);
    return order ? order : (a->host > b->host) - (a->host < b->host);
}

static int by_host(const void *left, const void *right) {
    const struct host_name *a = left, *b = right;
    return (a->host > b->host) - (a->host < b->host);
}

/* Sorts the names and drops duplicates. A name that two hosts share is an error. */
static void sort_names(struct builder *builder, struct host_names *names, const char *address) {
    size_t kept = 0;
    if (names->count > 0)
        qsort(names->items, names->count, sizeof *names->items, by_text_then_host);
    for (size_t i = 0; i < names->count; i++) {
        const struct host_name *name = &names->items[i];
        const struct host_name *last = kept ? &names->items[kept - 1] : NULL;
        if (!last || strcmp(last->text, name->text) != 0)
            names->items[kept++] = *name;
        else if (last->host != name->host && !diag_is_full(builder->diag))
            diag_add(builder->diag, *name->pos,
                     "another <VirtualHost %s> already has the name %s, at %s:%u", address,
                     name->text, last->pos->file, last->pos->line);
    }
    names->count = kept;
}

static void index_names(struct builder *builder, struct host_group *group, const char *address) {
    for (size_t i = 0; i < group->host_count; i++) {
        const struct host_config *host = group->hosts[i];
        for (size_t j = 0; j <= host->alias_count; j++) { /* the aliases, then the ServerName */
            const struct word *name = j < host->alias_count ? &host->aliases[j] : &host->name;
            const char *text = name->text;
            if (!text)
                continue;
            bool is_plain = !strpbrk(text + (strncmp(text, "*.", 2) == 0), "*?");
            struct host_names *names = is_plain ? &group->plain : &group->patterns;
            *ARENA_ADD(&builder->config->arena, names->items, names->count) =
                (struct host_name){text, host, &name->pos};
        }
    }
    sort_names(builder, &group->plain, address);
    sort_names(builder, &group->patterns, address);
    if (group->patterns.count > 0)
        qsort(group->patterns.items, group->patterns.count, sizeof(struct host_name), by_host);
    if (group->patterns.count > MAX_PATTERNS) {
        diag_add(builder->diag, *group->patterns.items[MAX_PATTERNS].pos,
                 "the hosts of %s have more than %d wildcards that are not like *.example.com",
                 address, MAX_PATTERNS);
        group->patterns.count = MAX_PATTERNS;
    }
}

/* In httpd, a host without a ServerName gets the top level's name, even if a later host has that
 * name too. eagerd chooses the later host, so refuse the config if that would bypass Require
 * lines. */
static void check_nameless(struct builder *builder, const struct host_group *group) {
    const struct config *config = builder->config;
    const char *name = config->hosts[0].name.text;
    const struct host_config *chosen = group->nameless ? host_group_find(group, name) : NULL;
    for (size_t i = 0; chosen && chosen > group->nameless && i < config->requirement_count; i++) {
        if (config->requirements[i].host == group->nameless) {
            diag_add(builder->diag, group->nameless->pos,
                     "httpd would apply this host's Require lines to %s, which eagerd gives to the "
                     "host at %s:%u; give this one a ServerName",
                     name, chosen->pos.file, chosen->pos.line);
            return;
        }
    }
}

/* ---- Warnings ---- */

static void warn_unreachable_names(struct config *config, const struct host_group *group,
                                   const char *address) {
    for (size_t i = 1; i < group->host_count; i++)
        if (!group->hosts[i]->name.text && group->hosts[i]->alias_count == 0 &&
            (group->hosts[i] != group->nameless ||
             host_group_find(group, config->hosts[0].name.text)))
            diag_add(&config->warnings, group->hosts[i]->pos,
                     "this host gets no request on %s, since it has no ServerName and the one at "
                     "%s:%u comes first",
                     address, group->hosts[0]->pos.file, group->hosts[0]->pos.line);
    for (size_t i = 0; i < group->plain.count && !diag_is_full(&config->warnings); i++) {
        const struct host_name *name = &group->plain.items[i];
        const struct host_config *chosen = host_group_find(group, name->text);
        if (chosen != name->host)
            diag_add(&config->warnings, *name->pos,
                     "requests for %s on %s go to the host at %s:%u, whose wildcard comes first; "
                     "put this host above it",
                     name->text, address, chosen->pos.file, chosen->pos.line);
    }
}

/* Whether connections to this Listen can reach the group. A wildcard Listen is tested as if it had
 * the group's IP address, provided that it accepts that address family. */
static bool listen_reaches(const struct config *config, const struct listen_config *listen,
                           const struct host_group *group) {
    union address local = listen->address;
    struct host_address own = host_address_of(&local);
    const struct in6_addr *wanted = &group->address.ip;
    sa_family_t family = IN6_IS_ADDR_V4MAPPED(wanted) ? AF_INET : AF_INET6;
    if (IN6_IS_ADDR_UNSPECIFIED(&own.ip) && (listen->dual_stack || local.any.sa_family == family))
        local.v6 = (struct sockaddr_in6){
            .sin6_family = AF_INET6, .sin6_port = htons(own.port), .sin6_addr = *wanted};
    return &config->groups[config_find_host_key(config, &local).group] == group;
}

static void warn_unreachable_address(struct config *config, const struct host_group *group,
                                     const char *address) {
    for (size_t i = 0; i < config->listen_count; i++)
        if (listen_reaches(config, &config->listens[i], group))
            return;
    /* No warning without any Listen, as in a snapshot or a test's config. */
    for (size_t i = 0; config->listen_count > 0 && i < group->host_count; i++)
        diag_add(&config->warnings, group->hosts[i]->pos,
                 "no connection reaches <VirtualHost %s>: no Listen has that address, or other "
                 "hosts match it better",
                 address);
}

void finish_host_groups(struct builder *builder) {
    struct config *config = builder->config;
    add_to_group(config, CONFIG_ADD(config, groups, group_count), &config->hosts[0]);
    make_groups(builder);
    for (size_t i = 1; i < config->group_count; i++) {
        char address[HOST_ADDRESS_BYTES];
        struct text text = TEXT_IN(address);
        host_address_print(&text, &config->groups[i].address);
        index_names(builder, &config->groups[i], text_end(&text));
        check_nameless(builder, &config->groups[i]);
        warn_unreachable_names(config, &config->groups[i], address);
        warn_unreachable_address(config, &config->groups[i], address);
    }
}
