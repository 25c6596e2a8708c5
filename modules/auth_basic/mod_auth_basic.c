/* Basic authentication (RFC 7617), as the providers of "Require valid-user" and "Require user". */
#include "../common/fields.h"
#include "passwords.h"

#include <eagerd_hooks.h>

#include <apr_base64.h>
#include <errno.h>
#include <string.h>

enum {
    MAX_ENCODED_BYTES = 1024, /* more than htpasswd takes; some hashes slow down with the length */
};

struct settings {
    enum {
        TYPE_UNSET,
        TYPE_NONE,
        TYPE_BASIC,
    } type;
    const char *challenge, *user_file;
};

/* ---- For each request ---- */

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
    enum verdict verdict = passwords_check(settings->user_file, user, password);
    if (verdict == VERDICT_UNREADABLE)
        return eg_error(req, 500, "cannot read AuthUserFile %s: %s", settings->user_file,
                        errno == EFBIG         ? "it is larger than 16M"
                        : errno == EILSEQ      ? "it is in UTF-16; save it as UTF-8"
                        : errno == EMEDIUMTYPE ? "it is not a regular file"
                                               : strerror(errno));
    if (verdict == VERDICT_RIGHT && (!names[0] || is_among(user, names))) {
        int error = eg_set_user(req, user);
        if (!error)
            error = eg_set_attribute(req, "user", (void *)eg_user(req));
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
    int error = passwords_start();
    if (error) {
        eg_log(NULL, EG_LOG_ERROR, "cannot get a random key: %s", strerror(error));
        return error;
    }
    return eg_ask_before_body(module, "valid-user") || eg_ask_before_body(module, "user");
}

static void stop(eg_module *module) {
    (void)module;
    passwords_stop();
}

EG_MODULE(auth_basic, .start = start, .stop = stop, .providers = providers,
          .interceptor = &interceptor);
