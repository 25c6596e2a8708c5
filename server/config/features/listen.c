/* Parses Listen lines, and refuses those that overlap. */
#include "config/features/builder.h"
#include "config/schema/value.h"

#include <netdb.h>
#include <stdlib.h>
#include <sys/un.h>

#define UNIX_PREFIX "unix:"

enum {
    MAX_SOCKET_PATH = sizeof((struct sockaddr_un){0}).sun_path - 1,
    MAX_LISTENS = 1000, /* each is compared with the others, and with each host */
};

static bool has_same_address(const struct listen_config *a, const struct listen_config *b) {
    if (a->path || b->path)
        return a->path && b->path && strcmp(a->path, b->path) == 0;
    return memcmp(&a->address.v6, &b->address.v6, sizeof a->address.v6) == 0;
}

bool listen_is_same(const struct listen_config *a, const struct listen_config *b) {
    return a->dual_stack == b->dual_stack && has_same_address(a, b);
}

/* Whether `wide` is a wildcard that takes the connections of `narrow`. */
static bool covers(const struct listen_config *wide, const struct listen_config *narrow) {
    const union address *address = &wide->address;
    if (wide->path || narrow->path)
        return false;
    bool wildcard = address->any.sa_family == AF_INET
                        ? address->v4.sin_addr.s_addr == htonl(INADDR_ANY)
                        : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
    return wildcard && address_port(address) == address_port(&narrow->address) &&
           (wide->dual_stack || address->any.sa_family == narrow->address.any.sa_family);
}

static void add(struct builder *builder, const struct listen_config *wanted) {
    struct config *config = builder->config;
    if (!has_room_for(builder, wanted->written.pos, config->listen_count, MAX_LISTENS,
                      "addresses to listen on"))
        return;
    for (size_t i = 0; i < config->listen_count; i++) {
        const struct listen_config *other = &config->listens[i];
        bool same = has_same_address(other, wanted);
        if (same && other->written.text == wanted->written.text)
            return; /* a host name that gives one address twice */
        if (same || covers(other, wanted) || covers(wanted, other)) {
            diag_add(builder->diag, wanted->written.pos, "Listen %s overlaps Listen %s at %s:%u",
                     wanted->written.text, other->written.text, other->written.pos.file,
                     other->written.pos.line);
            return;
        }
    }
    *CONFIG_ADD(config, listens, listen_count) = *wanted;
}

static void add_host(struct builder *builder, struct word written, char *host, const char *port) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    size_t size = strlen(host);
    if (host[0] == '[' && host[size - 1] == ']') {
        host[size - 1] = '\0';
        host++;
        hints.ai_family = AF_INET6;
        hints.ai_flags |= AI_NUMERICHOST;
    } else if (size == 0 || strpbrk(host, ":[]")) {
        diag_add(builder->diag, written.pos,
                 "Listen %s: write ADDRESS:PORT, with an IPv6 address in brackets: [::1]:8080",
                 written.text);
        return;
    } else if (strspn(host, "0123456789.") == size) {
        hints.ai_flags |= AI_NUMERICHOST;
    }
    int error = getaddrinfo(host, port, &hints, &found);
    if (error) {
        diag_add(builder->diag, written.pos, "Listen %s: \"%s\" is not an address: %s",
                 written.text, host, gai_strerror(error));
        return;
    }
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        struct listen_config listen = {.written = written, .address.v6 = {0}};
        memcpy(&listen.address, each->ai_addr, each->ai_addrlen);
        add(builder, &listen);
    }
    freeaddrinfo(found);
}

static void add_path(struct builder *builder, struct word written) {
    const char *given = written.text + strlen(UNIX_PREFIX);
    const char *path = config_path(builder->config, given);
    if (!given[0] || given[0] == '@' || given[strlen(given) - 1] == '/')
        diag_add(builder->diag, written.pos,
                 "Listen %s needs the path of a file, as in unix:/run/eagerd/http.sock",
                 written.text);
    else if (strlen(path) > MAX_SOCKET_PATH)
        diag_add(builder->diag, written.pos,
                 "Listen: a socket's path may have %d bytes, and this has %zu: %s", MAX_SOCKET_PATH,
                 strlen(path), path);
    else
        add(builder, &(struct listen_config){.written = written, .path = path, .address.v6 = {0}});
}

void finish_listens(struct builder *builder) {
    struct socket_access *access = &builder->config->listen.socket_access;
    const char *mode = access->written_mode.text;
    unsigned long bits = strtoul(mode, NULL, 8);
    if (strlen(mode) < 3 || mode[strspn(mode, "01234567")] || bits > 0777)
        diag_add(builder->diag, access->written_mode.pos,
                 "UnixSocketMode needs an octal mode up to 0777, such as 0660; not \"%s\"", mode);
    access->mode = (unsigned)bits;
    access->gid = UNSET;
    if (access->group.text && !builder->config->document->is_snapshot)
        find_group(builder, "UnixSocketGroup", access->group, &access->gid);
}

static void add_line(struct builder *builder, const struct node *node) {
    struct word written = {node->words[0], node->pos};
    if (eg_strncasecmp(written.text, UNIX_PREFIX, strlen(UNIX_PREFIX)) == 0) {
        add_path(builder, written);
        return;
    }
    char *host = must(arena_string(&builder->config->arena, written.text));
    char *colon = strrchr(host, ':');
    const char *port = colon ? colon + 1 : host;
    int64_t number;
    if (!value_parse(VALUE_COUNT, port, &number) || number < 1 || number > 65535) {
        diag_add(builder->diag, node->pos,
                 "Listen %s needs a port from 1 to 65535, as in 8080 or 127.0.0.1:8080",
                 written.text);
        return;
    }
    if (colon)
        *colon = '\0';
    if (colon && strcmp(host, "*") != 0) {
        add_host(builder, written, host, port);
        return;
    }
    struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)number)};
    add(builder,
        &(struct listen_config){.written = written, .address.v6 = any, .dual_stack = true});
}

void apply_listen(struct builder *builder, const struct node *node) {
    if (builder->config->document->is_snapshot) /* a respawn must not depend on the DNS */
        return;
    size_t first = builder->config->listen_count;
    const char *protocol = node->word_count > 1 ? node->words[1] : NULL;
    if (protocol && eg_strcasecmp(protocol, "http") != 0 && eg_strcasecmp(protocol, "https") != 0)
        diag_add(builder->diag, node->pos,
                 "Listen: the protocol \"%s\" is not supported; only http and https are", protocol);
    add_line(builder, node);
    for (size_t i = first; i < builder->config->listen_count; i++) {
        struct listen_config *listen = &builder->config->listens[i];
        listen->is_secure = protocol ? eg_strcasecmp(protocol, "https") == 0
                                     : address_port(&listen->address) == 443;
    }
}
