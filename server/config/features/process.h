/* What the server's processes run with: folders, threads, user and group. */
#pragma once

#include "config/schema/directive.h"

struct process_config {
    struct word runtime_dir, spool_dir;
    int64_t io_threads; /* UNSET: one for each usable CPU */
    /* The user and group that a generation runs as. */
    struct account {
        struct word user, group;
        int64_t uid, gid;  /* UNSET: unchanged */
        const char *login; /* for the supplementary groups; NULL if the user has no entry */
    } account;
};

/* Looks up a group by name or number. If there is none, adds an error that names `directive`. */
void find_group(struct builder *builder, const char *directive, struct word group, int64_t *gid);

/* ---- Directives ---- */

void finish_process(struct builder *builder);

/* clang-format off */
static const struct directive process_rows[] = {
    {.name = "RuntimeDir", .contexts = IN_SERVER, STORED_IN(process_config, runtime_dir),
     AS_PATH("FOLDER"), .fallback = "run",
     .help = "Holds the running server's own files; created if missing"},
    {.name = "SpoolDir", .contexts = IN_SERVER, STORED_IN(process_config, spool_dir),
     AS_PATH("FOLDER"), .derived = "$TMPDIR, or /tmp",
     .help = "Where large bodies and unread responses wait, in files without a name"},
    {.name = "IOThreads", .contexts = IN_SERVER, STORED_IN(process_config, io_threads),
     AS_COUNT(1, 1024), .derived = "the usable CPUs",
     .help = "Event loops, which share the connections"},
    {.name = "User", .contexts = IN_SERVER, STORED_IN(process_config, account.user),
     AS_WORD("NAME|NUMBER"), .derived = "unchanged",
     .help = "The user that the front and each generation run as"},
    {.name = "Group", .contexts = IN_SERVER, STORED_IN(process_config, account.group),
     AS_WORD("NAME|NUMBER"), .derived = "the User's own group, or unchanged",
     .help = "The group that a generation takes before it loads a module"},
    {0},
};
/* clang-format on */
