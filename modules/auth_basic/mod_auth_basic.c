/* Basic authentication (RFC 7617), as the providers of "Require valid-user" and "Require user". */
#include "../common/fields.h"

#include <eagerd_hooks.h>

#include <apr_base64.h>
#include <apr_md5.h>
#include <apr_siphash.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_ENCODED_BYTES = 1024, /* more than htpasswd takes; some hashes slow down with the length */
    MAX_FILE_BYTES = 16 << 20,
};

struct settings {
    enum {
        TYPE_UNSET,
        TYPE_NONE,
        TYPE_BASIC,
    } type;
    const char *challenge, *user_file;
};

/* ---- The htpasswd file ----
 *
 * Every check reads the whole file and computes one hash. For an unknown user it uses a decoy: the
 * hash of one of the file's users, always the same for a given name. So even if hashes differ in
 * cost, an unknown name takes as long as a known one might. */

enum verdict {
    VERDICT_UNREADABLE, /* errno says why */
    VERDICT_UNKNOWN_USER,
    VERDICT_WRONG_PASSWORD,
    VERDICT_RIGHT,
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

/* Reads the file anew, so it may block. Its timing does not reveal whether the user exists. */
static enum verdict user_file_check(const char *path, const char *user, const char *password) {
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

/* ---- For each request ---- */

/* This attribute names the file that accepted the password, so a forward need not hash again. */
static const char CHECKED[] = "auth_basic.checked";

/* Decodes the user's name into `plain`, and returns the password; NULL without valid
 * credentials. */
static const char *decode(const char *header, char plain[MAX_ENCODED_BYTES]) {
    if (!header || eg_strncasecmp(header, "Basic ", strlen("Basic ")) != 0)
        return NULL;
    header += strlen("Basic");
    header += strspn(header, " ");
    size_t size = strspn(header, ALPHANUMERICS "+/");
    if (size > MAX_ENCODED_BYTES || header[size + strspn(header + size, "=")])
        return NULL;
    size = (size_t)apr_base64_decode(plain, header); /* which adds a NUL */
    char *colon = strlen(plain) == size ? strchr(plain, ':') : NULL;
    if (!colon || has_control(plain, (size_t)(colon - plain)))
        return NULL;
    *colon = '\0';
    return colon + 1;
}

static int challenge(eg_request *req, const struct settings *settings) {
    int error = eg_set_header(req, "WWW-Authenticate", settings->challenge);
    return error ? error : eg_error(req, 401, "this needs a user's name and password");
}

static bool is_among(const char *user, const char *const *names) {
    while (*names && strcmp(*names, user) != 0)
        names++;
    return *names != NULL;
}

/* An unknown name is not logged, since it is often a password typed into the wrong field. */
static int check_user(eg_request *req, const char *user, const char *password,
                      const char *const *names) {
    const struct settings *settings = eg_state(req);
    const char *checked = eg_attribute(req, CHECKED);
    enum verdict verdict = checked && strcmp(checked, settings->user_file) == 0
                               ? VERDICT_RIGHT
                               : user_file_check(settings->user_file, user, password);
    if (verdict == VERDICT_UNREADABLE)
        return eg_error(req, 500, "cannot read AuthUserFile %s: %s", settings->user_file,
                        errno == EFBIG         ? "it is larger than 16M"
                        : errno == EMEDIUMTYPE ? "it is not a regular file"
                                               : strerror(errno));
    if (verdict == VERDICT_RIGHT && (!names[0] || is_among(user, names))) {
        int error = eg_set_user(req, user);
        if (!error)
            error = eg_set_attribute(req, "user", (void *)eg_user(req));
        if (!error)
            error = eg_set_attribute(req, CHECKED, (void *)settings->user_file);
        return error ? error : 1;
    }
    if (verdict == VERDICT_UNKNOWN_USER)
        eg_log(req, EG_LOG_WARN, "authentication failure: the user is not in %s",
               settings->user_file);
    else if (verdict == VERDICT_WRONG_PASSWORD)
        eg_log(req, EG_LOG_WARN, "authentication failure: wrong password for user \"%s\"", user);
    else
        eg_log(req, EG_LOG_INFO, "this Require line does not name user \"%s\"", user);
    return challenge(req, settings);
}

static int allows(eg_request *req, const char *const *names) {
    char plain[MAX_ENCODED_BYTES];
    const char *password = decode(eg_header(req, "Authorization"), plain);
    int result = password ? check_user(req, plain, password, names) : challenge(req, eg_state(req));
    explicit_bzero(plain, sizeof plain);
    return result;
}

/* ---- The directives ---- */

static const char *apply_type(eg_scope *scope, void *state, const char *const *words) {
    struct settings *settings = state;
    settings->type = eg_strcasecmp(words[0], "Basic") == 0 ? TYPE_BASIC : TYPE_NONE;
    if (settings->type == TYPE_BASIC)
        eg_scope_needs_require(scope);
    else if (eg_strcasecmp(words[0], "None") != 0)
        return eg_scope_format(scope, "eagerd has Basic and None, not \"%s\"", words[0]);
    return NULL;
}

static const char *apply_name(eg_scope *scope, void *state, const char *const *words) {
    const char *realm = words[0];
    if (has_control(realm, strlen(realm)))
        return "the name has a control character";
    char *quoted = eg_scope_alloc(scope, 2 * strlen(realm) + 1);
    for (char *out = quoted; *realm; *out++ = *realm++)
        if (*realm == '"' || *realm == '\\')
            *out++ = '\\';
    ((struct settings *)state)->challenge = eg_scope_format(scope, "Basic realm=\"%s\"", quoted);
    return NULL;
}

static const char *apply_file(eg_scope *scope, void *state, const char *const *words) {
    ((struct settings *)state)->user_file = eg_scope_file(scope, words[0]);
    return NULL;
}

static const char *apply_provider(eg_scope *scope, void *state, const char *const *words) {
    (void)state;
    for (; *words; words++)
        if (eg_strcasecmp(*words, "file") != 0)
            return eg_scope_format(scope, "eagerd has only file, not \"%s\"", *words);
    return NULL;
}

static const char *check_required(const void *state) {
    const struct settings *settings = state;
    if (settings->type == TYPE_NONE)
        return "AuthType is None there; to let everybody in, add: Require all granted";
    if (settings->type == TYPE_UNSET)
        return "it needs a line: AuthType Basic";
    if (!settings->challenge)
        return "it needs a line: AuthName TEXT";
    return settings->user_file ? NULL : "it needs a line: AuthUserFile PATH";
}

static const char *check_no_names(const char *const *names) {
    return names[0] ? "it takes no argument; to name users, write: Require user NAME..." : NULL;
}

static const char *check_names(const char *const *names) {
    for (const char *const *name = names; *name; name++)
        if (strstr(*name, "%{"))
            return "eagerd does not support expressions";
    return names[0] ? NULL : "name at least one user";
}

static const eg_rule rules[] = {
    {"AuthType", "Basic|None", apply_type, .help = "How clients say who they are"},
    {"AuthName", "TEXT", apply_name, .help = "The realm, for which a browser keeps the password"},
    {"AuthUserFile", "PATH", apply_file, .help = "The users, as htpasswd writes them"},
    {"AuthBasicProvider", "file", apply_provider, .max_words = 64,
     .help = "Where users are looked up; there is only file"},
    {0},
};

static const eg_provider providers[] = {
    {.name = "valid-user", .allows = allows, .check = check_no_names},
    {.name = "user", .allows = allows, .check = check_names},
    {0},
};

static const eg_interceptor interceptor = {
    .rules = rules, .state_size = sizeof(struct settings), .check_required = check_required};

static int start(eg_module *module) {
    return eg_ask_before_body(module, "valid-user") || eg_ask_before_body(module, "user");
}

EG_MODULE(auth_basic, .start = start, .providers = providers, .interceptor = &interceptor);
