/* Looks up User and Group. Each takes a name, or a number with or without httpd's #. */
#include "config/features/builder.h"
#include "config/schema/value.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

enum {
    ENTRY_BYTES = 1 << 20 /* a group's entry lists all its members */
};

static bool read_id(const char *text, int64_t *id) {
    return value_parse(VALUE_COUNT, text + (text[0] == '#'), id) && *id < UINT32_MAX;
}

static void find_user(struct builder *builder, struct account *account) {
    struct arena scratch = {0};
    char *memory = must(arena_alloc(&scratch, ENTRY_BYTES));
    struct passwd entry, *found = NULL;
    getpwnam_r(account->user.text, &entry, memory, ENTRY_BYTES, &found);
    bool numeric = !found && read_id(account->user.text, &account->uid);
    if (numeric)
        getpwuid_r((uid_t)account->uid, &entry, memory, ENTRY_BYTES, &found);
    if (found) {
        account->uid = found->pw_uid;
        account->gid = found->pw_gid;
        account->login = must(arena_string(&builder->config->arena, found->pw_name));
    } else if (!numeric) {
        diag_add(builder->diag, account->user.pos, "User: there is no user \"%s\"",
                 account->user.text);
    } else if (!account->group.text) {
        diag_add(builder->diag, account->user.pos,
                 "User %s has no entry that gives its group; add a Group", account->user.text);
    }
    arena_release(&scratch);
}

void find_group(struct builder *builder, const char *directive, struct word group, int64_t *gid) {
    struct arena scratch = {0};
    struct group entry, *found = NULL;
    getgrnam_r(group.text, &entry, must(arena_alloc(&scratch, ENTRY_BYTES)), ENTRY_BYTES, &found);
    if (found)
        *gid = found->gr_gid;
    else if (!read_id(group.text, gid))
        diag_add(builder->diag, group.pos, "%s: there is no group \"%s\"", directive, group.text);
    arena_release(&scratch);
}

void finish_process(struct builder *builder) {
    struct word *spool_dir = &builder->config->process.spool_dir;
    const char *folder = getenv("TMPDIR");
    if (!spool_dir->text)
        spool_dir->text = folder && folder[0] == '/' ? folder : "/tmp";

    struct account *account = &builder->config->process.account;
    account->uid = account->gid = UNSET;
    if (account->user.text)
        find_user(builder, account);
    if (account->group.text)
        find_group(builder, "Group", account->group, &account->gid);
}
