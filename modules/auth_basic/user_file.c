/* Checks a password against an htpasswd file. Every check reads the whole file and computes one
 * hash. For an unknown user it uses a decoy: the hash of one of the file's users, always the same
 * for a given name. So even if hashes differ in cost, an unknown name takes as long as a known one
 * might. */
#include "user_file.h"

#include <apr_md5.h>
#include <apr_siphash.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 16 << 20
};

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF", BLANKS[] = " \t\r\n";

struct search {
    const char *user;
    unsigned char key[APR_MD5_DIGESTSIZE]; /* the name's digest, which picks the decoy */
    bool is_found;
    char hash[256];     /* the user's, or else the decoy's */
    uint64_t best_rank; /* the decoy is the line with the highest rank */
};

/* A line is NAME:HASH, and may go on after a second colon. The first line for a name counts. */
static void consider(struct search *search, char *line) {
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    line += strspn(line, BLANKS);
    const char *name = strsep(&line, ":");
    if (!line || *name == '#' || !*name)
        return;
    line[strcspn(line, ": \t\r\n")] = '\0';
    /* A client cannot predict the rank, since the hash has a salt. */
    uint64_t rank = apr_siphash24(line, strlen(line), search->key);
    bool is_user = strcmp(name, search->user) == 0;
    if (search->is_found || (!is_user && rank < search->best_rank))
        return;
    search->is_found = is_user;
    search->best_rank = rank;
    snprintf(search->hash, sizeof search->hash, "%s", line);
}

/* The file may have changed since the start: a FIFO would hold the thread, and a device may never
 * end. Returns NULL with errno set on failure. */
static FILE *open_users(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), error = 0;
    if (fd < 0)
        return NULL;
    struct stat status;
    FILE *file = NULL;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        error = EMEDIUMTYPE;
    else if (status.st_size > MAX_FILE_BYTES)
        error = EFBIG;
    else if ((file = fdopen(fd, "r")))
        return file;
    else
        error = errno;
    close(fd);
    errno = error;
    return NULL;
}

enum verdict user_file_check(const char *path, const char *user, const char *password) {
    FILE *file = open_users(path);
    if (!file)
        return VERDICT_UNREADABLE;
    struct search search = {.user = user};
    apr_md5(search.key, user, strlen(user));
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) >= 0)
        consider(&search, line);
    int error = feof(file) ? 0 : errno;
    free(line);
    fclose(file);
    if (error) {
        errno = error;
        return VERDICT_UNREADABLE;
    }
    bool matches = search.hash[0] && apr_password_validate(password, search.hash) == APR_SUCCESS;
    if (!search.is_found)
        return VERDICT_UNKNOWN_USER;
    return matches ? VERDICT_RIGHT : VERDICT_WRONG_PASSWORD;
}
