/* All that the config's reader sees of the machine: the scratch folder, one variable, one user and
 * one group. fuzz.mk renames the server's calls of the C library to these. */
#include "fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ACCOUNT_ID = 33
};

/* The folder has no links, so only ".." leads out of it. A wildcard can match that too, but only
 * after a dot, which may be escaped. */
static bool is_inside(const char *path) {
    size_t size = strlen(scratch_folder());
    errno = ENOENT;
    if (strncmp(path, scratch_folder(), size) != 0)
        return false;
    const char *below = path + size;
    return (!*below || *below == '/') && !strstr(below, "/.") && !strchr(below, '\\');
}

int fenced_stat(const char *path, struct stat *status) {
    return is_inside(path) ? stat(path, status) : -1;
}

int fenced_access(const char *path, int mode) {
    return is_inside(path) ? access(path, mode) : -1;
}

int fenced_open(const char *path, int flags, ...) {
    REQUIRE((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY);
    return is_inside(path) ? open(path, flags) : -1;
}

/* It is linked only because it shares a file with path_resolve. */
int fenced_mkdir(const char *path, mode_t mode) {
    (void)path, (void)mode;
    fuzz_fail(__FILE__, __LINE__, "reading a config makes no folder");
}

/* These two are linked only because open_nameless shares a file with what the reader needs. */
int fenced_mkostemp(const char *pattern, int flags) {
    (void)pattern, (void)flags;
    fuzz_fail(__FILE__, __LINE__, "reading a config makes no file");
}

int fenced_unlink(const char *path) {
    (void)path;
    fuzz_fail(__FILE__, __LINE__, "reading a config removes no file");
}

int fenced_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found) {
    *found = (glob_t){0};
    return is_inside(pattern) ? glob(pattern, flags, on_error, found) : GLOB_NOMATCH;
}

const char *fenced_getenv(const char *name) {
    return strcmp(name, "WORDS") == 0 ? "two \"quoted ${words}\"\n" : NULL;
}

/* No name is looked up, not even an interface's. */
int fenced_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **found) {
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST | AI_NUMERICSERV;
    return strchr(host, '%') ? EAI_NONAME : getaddrinfo(host, port, &numeric, found);
}

int fenced_getpwuid_r(uid_t uid, struct passwd *entry, char *memory, size_t size,
                      struct passwd **found) {
    (void)memory, (void)size;
    *entry = (struct passwd){.pw_name = "www", .pw_uid = ACCOUNT_ID, .pw_gid = ACCOUNT_ID};
    *found = uid == ACCOUNT_ID ? entry : NULL;
    return 0;
}

int fenced_getpwnam_r(const char *name, struct passwd *entry, char *memory, size_t size,
                      struct passwd **found) {
    return fenced_getpwuid_r(strcmp(name, "www") == 0 ? ACCOUNT_ID : 0, entry, memory, size, found);
}

int fenced_getgrnam_r(const char *name, struct group *entry, char *memory, size_t size,
                      struct group **found) {
    (void)memory, (void)size;
    *entry = (struct group){.gr_name = "www", .gr_gid = ACCOUNT_ID};
    *found = strcmp(name, "www") == 0 ? entry : NULL;
    return 0;
}
