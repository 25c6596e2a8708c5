/* Parses the % syntax of httpd's mod_log_config. */
#include "config/features/logs/format.h"

#include "base/list.h"
#include "base/must.h"
#include "base/nearest.h"
#include "eagerd.h"

#include <stdbool.h>
#include <string.h>

static const struct code {
    char letter;
    enum log_field field;
    const char *argument; /* the required text in braces: "" for none, NULL for any name */
} codes[] = {
    {'a', FIELD_PEER, ""},
    {'h', FIELD_PEER, ""},
    {'a', FIELD_CONNECTION_PEER, "c"},
    {'h', FIELD_CONNECTION_PEER, "c"},
    {'p', FIELD_PEER_PORT, "remote"},
    {'p', FIELD_SERVER_PORT, ""},
    {'p', FIELD_SERVER_PORT, "canonical"},
    {'p', FIELD_LOCAL_PORT, "local"},
    {'v', FIELD_SERVER_NAME, ""},
    {'V', FIELD_REQUESTED_HOST, ""},
    {'l', FIELD_IDENT, ""},
    {'u', FIELD_USER, ""},
    {'t', FIELD_TIME, ""},
    {'r', FIELD_REQUEST_LINE, ""},
    {'m', FIELD_METHOD, ""},
    {'U', FIELD_PATH, ""},
    {'q', FIELD_QUERY, ""},
    {'H', FIELD_PROTOCOL, ""},
    {'s', FIELD_STATUS, ""},
    {'B', FIELD_BODY_BYTES, ""},
    {'b', FIELD_BODY_BYTES_OR_DASH, ""},
    {'O', FIELD_ALL_BYTES, ""},
    {'D', FIELD_TOTAL_US, ""},
    {'T', FIELD_TOTAL_SECONDS, ""},
    {'T', FIELD_TOTAL_SECONDS, "s"},
    {'T', FIELD_TOTAL_MS, "ms"},
    {'T', FIELD_TOTAL_US, "us"},
    {'i', FIELD_REQUEST_HEADER, NULL},
    {'o', FIELD_RESPONSE_HEADER, NULL},
    {'L', FIELD_REQUEST_ID, ""},
    {'P', FIELD_PID, ""},
    {'k', FIELD_KEEPALIVE_COUNT, ""},
    {'X', FIELD_CONNECTION_STATE, ""},
    {'x', FIELD_QUEUE_US, "queue_us"},
    {'x', FIELD_RUN_US, "run_us"},
    {'x', FIELD_EXECUTOR, "executor"},
    {'x', FIELD_ROUTE, "route"},
};

/* Also tracks the quotes of a JSON format. Between quotes, backslash escapes are kept for JSON. */
static const char *take_literal(struct log_format *format, const char *at,
                                enum log_context *context, struct arena *arena) {
    char *literal = must(arena_zalloc(arena, strcspn(at + 1, "%") + 2)), *out = literal;
    if (at[0] == '%') {
        *out++ = '%';
        at += 2;
    }
    while (literal[0] != '%' && *at && *at != '%') {
        static const char names[] = "nrt", named[] = "\n\r\t";
        bool is_pair = at[0] == '\\' && at[1] && at[1] != '%';
        if (is_pair && *context == LOG_JSON_STRING) {
            out = mempcpy(out, at, 2);
            at += 2;
        } else if (is_pair && strchr(names, at[1])) {
            *out++ = named[strchr(names, at[1]) - names];
            at += 2;
        } else {
            if (*at == '"' && *context != LOG_PLAIN)
                *context = *context == LOG_JSON_VALUE ? LOG_JSON_STRING : LOG_JSON_VALUE;
            *out++ = *at++;
        }
    }
    format->literal_bytes += (size_t)(out - literal);
    *ARENA_ADD(arena, format->items, format->count) =
        (struct log_item){FIELD_LITERAL, LOG_PLAIN, literal};
    return at;
}

static const char *take_code(struct log_format *format, const char *start, enum log_context context,
                             struct arena *arena, struct source_pos pos, struct diagnostics *diag) {
    /* In httpd, < and > choose the original or the redirected request. Here they make no
     * difference. */
    const char *at = start + 1 + strspn(start + 1, "<>"), *argument = "";
    /* a status condition; unsupported, but quoted in the error */
    size_t condition = strspn(at, "!,0123456789");
    at += condition;
    const char *close = *at == '{' ? strchr(at, '}') : NULL;
    if (close) {
        argument = must(arena_copy(arena, at + 1, (size_t)(close - at) - 1));
        at = close + 1;
    }
    struct nearest nearest = {.wanted = argument};
    for (const struct code *code = codes; code < codes + array_length(codes); code++) {
        if (code->letter != *at || condition > 0)
            continue;
        if (code->argument ? eg_strcasecmp(code->argument, argument) == 0 : *argument != '\0') {
            *ARENA_ADD(arena, format->items, format->count) =
                (struct log_item){code->field, context, argument};
            format->has_own_port |=
                code->field == FIELD_SERVER_PORT || code->field == FIELD_LOCAL_PORT;
            return at + 1;
        }
        if (*argument && code->argument && *code->argument)
            nearest_offer(&nearest, code->argument);
    }
    at += *at != '\0';
    diag_add(diag, pos, "the log format has \"%.*s\", which is not supported%s", (int)(at - start),
             start, nearest_hint(&nearest));
    return at;
}

/* False for a format like "{%h} %r", which only happens to begin with a brace. */
static bool is_json_object(const char *source) {
    source += strspn(source, " \t");
    return source[0] == '{' && source[1 + strspn(source + 1, " \t")] == '"';
}

void log_format_compile(struct log_format *format, const char *source, struct arena *arena,
                        struct source_pos pos, struct diagnostics *diag) {
    *format = (struct log_format){0};
    enum log_context context = is_json_object(source) ? LOG_JSON_VALUE : LOG_PLAIN;
    for (const char *at = source; *at;) {
        if (at[0] != '%' || at[1] == '%')
            at = take_literal(format, at, &context, arena);
        else
            at = take_code(format, at, context, arena, pos, diag);
    }
}
