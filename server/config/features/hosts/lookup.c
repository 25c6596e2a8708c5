/* Finds a host with one binary search for the name and one for each of its dots. Only wildcards
 * other than a leading "*." are tried one by one. */
#include "config/features/hosts/lookup.h"

#include "base/chars.h"
#include "config/config.h"

#include <stdlib.h>

/* ---- Addresses ---- */

struct host_address host_address_of(const union address *address) {
    struct host_address result = {0};
    if (address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6)
        return result;
    const void *ipv4 = address_ipv4(address);
    if (!ipv4) {
        result.ip = address->v6.sin6_addr;
    } else if (memcmp(ipv4, &(struct in_addr){INADDR_ANY}, 4) != 0) {
        memset(&result.ip.s6_addr[10], 0xff, 2);
        memcpy(&result.ip.s6_addr[12], ipv4, 4);
    }
    result.port = (uint16_t)address_port(address);
    return result;
}

int host_address_compare(const struct host_address *a, const struct host_address *b) {
    int order = memcmp(a->ip.s6_addr, b->ip.s6_addr, sizeof a->ip.s6_addr);
    return order ? order : a->port - b->port;
}

void host_address_print(struct text *text, const struct host_address *address) {
    char ip[INET6_ADDRSTRLEN];
    address_ip_text(&(union address){.v6 = {.sin6_family = AF_INET6, .sin6_addr = address->ip}},
                    ip);
    if (IN6_IS_ADDR_UNSPECIFIED(&address->ip))
        text_string(text, "*");
    else
        text_format(text, IN6_IS_ADDR_V4MAPPED(&address->ip) ? "%s" : "[%s]", ip);
    if (address->port)
        text_format(text, ":%u", address->port);
}

static int compare_with_group(const void *address, const void *group) {
    return host_address_compare(address, &((const struct host_group *)group)->address);
}

struct host_key config_find_host_key(const struct config *config, const union address *local) {
    struct host_address own = host_address_of(local);
    const struct host_address best_first[] = {own, {.ip = own.ip}, {.port = own.port}, {.port = 0}};
    for (size_t i = 0; i < 4 && config->group_count > 1; i++) {
        const struct host_group *group =
            bsearch(&best_first[i], config->groups + 1, config->group_count - 1, sizeof *group,
                    compare_with_group);
        if (group)
            return (struct host_key){(uint16_t)(group - config->groups), own.port};
    }
    return (struct host_key){0, own.port};
}

/* ---- Names ---- */

bool host_name_normalize(char normalized[MAX_HOST_NAME_BYTES + 1], const char *name, size_t size) {
    if (size == 0)
        return false;
    const char *end = memchr(name, name[0] == '[' ? ']' : ':', size);
    if (end)
        size = (size_t)(end - name) + (name[0] == '[');
    if (size > 0 && name[size - 1] == '.')
        size--;
    if (size == 0 || size > MAX_HOST_NAME_BYTES || memchr(name, '\0', size))
        return false;
    for (size_t i = 0; i < size; i++)
        normalized[i] = to_lower(name[i]);
    normalized[size] = '\0';
    return true;
}

const char *host_asked_name(const struct host_config *host, const char *asked,
                            char memory[MAX_HOST_NAME_BYTES + 1]) {
    return asked && host_name_normalize(memory, asked, strlen(asked)) ? memory
                                                                      : host->canonical_name;
}

/* Backtracks only to the last *, so the time is at most the product of the two lengths. */
static bool matches(const char *pattern, const char *name) {
    const char *after_star = NULL, *retry = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (*pattern == '?' || *pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static int compare_with_name(const void *text, const void *name) {
    return strcmp(text, ((const struct host_name *)name)->text);
}

/* The host that has exactly `text` in `names`, if that host comes before `best` in the file.
 * Otherwise `best`. */
static const struct host_config *earlier_host(const struct host_config *best,
                                              const struct host_names *names, const char *text) {
    const struct host_name *found =
        names->count ? bsearch(text, names->items, names->count, sizeof *found, compare_with_name)
                     : NULL;
    return found && (!best || found->host < best) ? found->host : best;
}

const struct host_config *host_group_find(const struct host_group *group, const char *name) {
    const struct host_config *best = earlier_host(NULL, &group->plain, name);
    char starred[MAX_HOST_NAME_BYTES + 2];
    memcpy(starred + 1, name, strlen(name) + 1);
    for (char *dot = starred + 1; (dot = strchr(dot, '.')); dot++) {
        dot[-1] = '*';
        best = earlier_host(best, &group->plain, dot - 1);
    }
    for (size_t i = 0; i < group->patterns.count; i++) {
        const struct host_name *pattern = &group->patterns.items[i];
        if (best && pattern->host >= best)
            break;
        if (matches(pattern->text, name))
            return pattern->host;
    }
    return best;
}

const struct host_config *config_choose_host(const struct config *config, struct host_key host_key,
                                             const char *name, size_t size) {
    const struct host_group *group = &config->groups[host_key.group];
    const struct host_config *named = NULL;
    char normalized[MAX_HOST_NAME_BYTES + 1];
    if (group->host_count > 1 && host_name_normalize(normalized, name, size)) {
        named = host_group_find(group, normalized);
        if (!named && group->nameless && strcmp(normalized, config->hosts[0].name.text) == 0)
            named = group->nameless;
    }
    return named ? named : group->hosts[0];
}
