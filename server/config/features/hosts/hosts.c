/* Parses <VirtualHost>, ServerName and ServerAlias, and gives each host its label. */
#include "base/chars.h"
#include "config/features/builder.h"
#include "config/schema/value.h"

#include <unistd.h>

enum {
    MAX_HOSTS = 10000,
    MAX_NAMES = 100000, /* of all hosts */
};

/* Allocates config.hosts at its final size, so that pointers to hosts stay valid. */
void begin_hosts(struct builder *builder) {
    struct config *config = builder->config;
    size_t count = 1;
    for (const struct node *node = config->document->first; node; node = node->next)
        count += count <= MAX_HOSTS && eg_strcasecmp(node->name, "<VirtualHost") == 0;
    config->hosts = must(arena_zalloc(&config->arena, count * sizeof *config->hosts));
    builder->host = &config->hosts[config->host_count++];
}

/* Cuts ":PORT" off the text and returns the PORT, or NULL if there is none. */
static const char *cut_port(char *text) {
    char *colon = strrchr(text, ':');
    if (!colon || strchr(colon, ']'))
        return NULL;
    *colon = '\0';
    return colon + 1;
}

static bool read_port(const char *text, uint16_t *port) {
    int64_t number;
    if (!value_parse(VALUE_COUNT, text, &number) || number < 1 || number > UINT16_MAX)
        return false;
    *port = (uint16_t)number;
    return true;
}

static bool read_ipv6(const char *text, struct in6_addr *ip) {
    char inner[INET6_ADDRSTRLEN] = {0};
    size_t size = strlen(text);
    if (size < 2 || size > sizeof inner || text[0] != '[' || text[size - 1] != ']')
        return false;
    memcpy(inner, text + 1, size - 2);
    return inet_pton(AF_INET6, inner, ip) == 1;
}

/* ---- Addresses ---- */

/* Returns what is wrong with the text, or NULL. */
static const char *read_address(char *text, struct host_address *address) {
    const char *port = cut_port(text);
    union address ip = {.v6.sin6_family = AF_INET6};
    if (text[0] != '[' && strchr(text, ':'))
        return "an IPv6 address goes in brackets, as in [::1]:80";
    if (inet_pton(AF_INET, text, &ip.v4.sin_addr) == 1)
        ip.v4.sin_family = AF_INET;
    else if (strcmp(text, "*") != 0 && eg_strcasecmp(text, "_default_") != 0 &&
             !read_ipv6(text, &ip.v6.sin6_addr))
        return "write * or an IP address, as in *:80; a name goes in ServerName";
    *address = host_address_of(&ip);
    if (port && strcmp(port, "*") != 0 && !read_port(port, &address->port))
        return "the port must be * or from 1 to 65535";
    return NULL;
}

static void add_address(struct builder *builder, const char *written) {
    struct host_config *host = builder->host;
    struct arena *arena = &builder->config->arena;
    struct host_address address;
    const char *problem = read_address(must(arena_string(arena, written)), &address);
    if (problem) {
        diag_add(builder->diag, host->pos, "<VirtualHost %s>: %s", written, problem);
        return;
    }
    for (size_t i = 0; i < host->address_count; i++)
        if (host_address_compare(&host->addresses[i], &address) == 0)
            return;
    *ARENA_ADD(arena, host->addresses, host->address_count) = address;
}

void apply_virtual_host(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    if (!has_room_for(builder, node->pos, config->host_count - 1, MAX_HOSTS, "virtual hosts"))
        return;
    struct host_config *host = builder->host = &config->hosts[config->host_count++];
    host->pos = node->pos;
    host->is_virtual = true;
    builder->context = IN_HOST;
    for (size_t i = 0; i < node->word_count; i++)
        add_address(builder, node->words[i]);
}

/* ---- Names ---- */

/* Normalizes the name in place for comparison. Returns why no request could have it, or NULL. */
static const char *normalize_name(char *name) {
    size_t size = strlen(name);
    if (size > 0 && name[size - 1] == '.')
        name[--size] = '\0';
    if (size == 0 || size > MAX_HOST_NAME_BYTES)
        return "a name has from 1 to 255 bytes";
    lower_in_place(name);
    if (read_ipv6(name, &(struct in6_addr){0}))
        return NULL;
    for (const char *at = name; *at; at++) {
        if ((unsigned char)*at > 127)
            return "write an international name in its xn-- form";
        if (!is_alphanumeric(*at) && !is_one_of(*at, ".-_~*?"))
            return "a name is letters, digits, dots, - and _";
    }
    return NULL;
}

/* Returns what is wrong with the text, or NULL. */
static const char *read_server_name(char *text, struct host_config *host) {
    host->is_https = eg_strncasecmp(text, "https://", 8) == 0;
    host->port = 0;
    if (host->is_https || eg_strncasecmp(text, "http://", 7) == 0)
        text = strchr(text, ':') + strlen("://");
    if (strchr(text, '/'))
        return "write [http[s]://]NAME[:PORT], with no path";
    if (strpbrk(text, "*?"))
        return "a name with a wildcard goes in ServerAlias";
    const char *port = cut_port(text);
    if (port && !read_port(port, &host->port))
        return "the port must be from 1 to 65535";
    const char *problem = normalize_name(text);
    host->name.text = problem ? NULL : text;
    return problem;
}

void apply_server_name(struct builder *builder, const struct node *node) {
    char *text = must(arena_string(&builder->config->arena, node->words[0]));
    const char *problem = read_server_name(text, builder->host);
    builder->host->name.pos = node->pos;
    if (problem)
        diag_add(builder->diag, node->pos, "ServerName %s: %s", node->words[0], problem);
}

void apply_server_alias(struct builder *builder, const struct node *node) {
    struct host_config *host = builder->host;
    struct arena *arena = &builder->config->arena;
    for (size_t i = 0; i < node->word_count; i++) {
        char *name = must(arena_string(arena, node->words[i]));
        const char *problem =
            cut_port(name) ? "write the name alone, with no scheme or port" : normalize_name(name);
        if (problem)
            diag_add(builder->diag, node->pos, "ServerAlias %s: %s", node->words[i], problem);
        else
            *ARENA_ADD(arena, host->aliases, host->alias_count) = (struct word){name, node->pos};
    }
}

/* ---- Labels and canonical names ---- */

/* A label depends on other hosts only if two labels would be equal, so a deploy seldom renames a
 * route. */
static void assign_label(struct config *config, struct host_config *host, void **labels) {
    char memory[MAX_HOST_NAME_BYTES + 32];
    struct text text = TEXT_IN(memory);
    struct host_address first = host->address_count ? host->addresses[0] : (struct host_address){0};
    if (host->name.text)
        text_format(&text, first.port ? "%s:%u" : "%s", host->name.text, first.port);
    else
        host_address_print(&text, &first);
    host->label = must(arena_string(&config->arena, text_end(&text)));
    size_t uses = ++*name_map_at(config, labels, host->label);
    if (uses > 1)
        host->label = must(arena_format(&config->arena, "%s#%zu", host->label, uses));
}

void finish_hosts(struct builder *builder) {
    struct config *config = builder->config;
    struct host_config *main = &config->hosts[0];
    char machine[MAX_HOST_NAME_BYTES + 1] = "localhost";
    gethostname(machine, sizeof machine - 1);
    main->label = "";
    main->canonical_name =
        main->name.text ? main->name.text : must(arena_string(&config->arena, machine));
    void *labels = NULL;
    size_t names = 0;
    for (struct host_config *host = main + 1; host < main + config->host_count; host++) {
        host->canonical_name = host->name.text ? host->name.text : main->canonical_name;
        assign_label(config, host, &labels);
        names += (host->alias_count + 1) * host->address_count;
    }
    name_map_free(&labels);
    config->needs_local_address |= config->host_count > 1;
    if (names > MAX_NAMES)
        diag_add(builder->diag, (struct source_pos){config->document->file, 0},
                 "the hosts have more than %d names, counting each once for each address",
                 MAX_NAMES);
    else
        finish_host_groups(builder);
}
