/* An example filter: it refuses a request without the right bearer token, and reports the handler's
 * time in Server-Timing. */
#include <eagerd.h>

#include <string.h>
#include <time.h>

struct token {
    const char *secret, *user;
};

static const eg_directive directives[] = {
    {"Token", EG_TEXT, EG_FIELD(struct token, secret), .flags = EG_REQUIRED,
     .help = "What must follow \"Authorization: Bearer\""},
    {"TokenUser", EG_TEXT, EG_FIELD(struct token, user), .fallback = "client",
     .help = "What handlers find in the attribute \"user\""},
    {0},
};

/* Compares in constant time, so that timing does not reveal where the first wrong byte is. */
static int is_secret(const char *given, const char *secret) {
    size_t size = strlen(secret), difference = strlen(given) ^ size;
    for (size_t i = 0; given[i]; i++)
        difference |= (unsigned char)(given[i] ^ secret[i % size]);
    return difference == 0;
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int filter(eg_request *req) {
    const struct token *token = eg_state(req);
    const char *given = eg_header(req, "Authorization");
    if (!given || eg_strncasecmp(given, "Bearer ", 7) != 0 ||
        !is_secret(given + 7 + strspn(given + 7, " "), token->secret)) {
        eg_set_header(req, "WWW-Authenticate", "Bearer");
        return eg_error(req, 401, "this needs a bearer token");
    }
    double begun_ms = now_ms();
    int error = eg_set_attribute(req, "user", (void *)token->user);
    if (error || (error = eg_next(req)))
        return error;
    long tenths = (long)((now_ms() - begun_ms) * 10); /* %f would follow the locale */
    return eg_add_header(req, "Server-Timing",
                         eg_format(req, "app;dur=%ld.%ld", tenths / 10, tenths % 10));
}

/* Token does not expand env: or file:. Refuse them, or they would be an easily guessed token. */
static int init(eg_mount *mount) {
    const char *secret = ((const struct token *)eg_mount_state(mount))->secret;
    if (eg_strncasecmp(secret, "env:", 4) != 0 && eg_strncasecmp(secret, "file:", 5) != 0)
        return 0;
    eg_log(NULL, EG_LOG_ERROR, "Token takes the token itself; write: Token \"${VARIABLE}\"");
    return EG_EINVAL;
}

EG_MODULE(token, .init = init, .directives = directives, .state_size = sizeof(struct token),
          .filter = filter);
