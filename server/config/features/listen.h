/* Listen, and the options of the listening sockets. */
#pragma once

#include "base/address.h"
#include "config/schema/directive.h"

struct listen_config {
    struct word written;
    const char *path; /* of a Unix socket (`address` is then zero); else NULL */
    union address address;
    bool dual_stack; /* a bare port: IPv4 and IPv6 */
    bool is_secure;
};

struct listen_options {
    int64_t backlog;
    /* Who may connect to the Unix sockets. */
    struct socket_access {
        struct word written_mode, group;
        unsigned mode;
        int64_t gid; /* UNSET: the group that any new file gets */
    } socket_access;
};

/* Whether both lines describe the same socket. */
bool listen_is_same(const struct listen_config *a, const struct listen_config *b);

/* ---- Directives ---- */

void apply_listen(struct builder *builder, const struct node *node);
void finish_listens(struct builder *builder);

/* clang-format off */
static const struct directive listen_rows[] = {
    {.name = "Listen", .syntax = "[ADDRESS:]PORT|unix:PATH [http|https]", .contexts = IN_SERVER,
     .optional_words = 1, .apply = apply_listen,
     .help = "Accepts connections there; a bare port is every IPv4 and IPv6 address"},
    {.name = "ListenBacklog", .contexts = IN_SERVER, STORED_IN(listen_options, backlog),
     AS_COUNT(1, 1000000), .fallback = "4096",
     .help = "Connections that the kernel keeps waiting to be accepted"},
    {.name = "UnixSocketMode", .contexts = IN_SERVER,
     STORED_IN(listen_options, socket_access.written_mode), AS_WORD("MODE"), .fallback = "0660",
     .help = "The octal mode of each Listen's socket file; connecting takes write permission"},
    {.name = "UnixSocketGroup", .contexts = IN_SERVER,
     STORED_IN(listen_options, socket_access.group), AS_WORD("NAME|NUMBER"),
     .derived = "that of any new file",
     .help = "The group of each Listen's socket file"},
    {0},
};
/* clang-format on */
