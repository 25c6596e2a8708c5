/* The Header directive: changes the headers of responses. */
#include "../common/fields.h"

#include <eagerd_hooks.h>

#define SYNTAX "[always|onsuccess] set|setifempty|add|append|merge|unset NAME [VALUE]"

struct action {
    const char *name;
    int (*run)(eg_request *req, const char *name, const char *value);
};

struct change {
    const struct action *action;
    const char *name, *value; /* the value is NULL for unset */
    bool is_always;
    const char *const *line; /* identifies the config line across states */
    struct change *next;
};

struct changes {
    struct change *first, *last;
};

/* ---- For each response ---- */

static int set_if_empty(eg_request *req, const char *name, const char *value) {
    return eg_response_header(req, name) ? 0 : eg_set_header(req, name, value);
}

static int merge(eg_request *req, const char *name, const char *value) {
    return response_lists(req, name, value, strncmp) ? 0 : response_append(req, name, value);
}

static const struct action actions[] = {
    {"set", eg_set_header},
    {"setifempty", set_if_empty},
    {"add", eg_add_header},
    {"append", response_append},
    {"merge", merge},
    {"unset", eg_set_header},
    {0},
};

static bool has_line(const struct changes *changes, const struct change *change) {
    const struct change *each = changes ? changes->first : NULL;
    while (each && each->line != change->line)
        each = each->next;
    return each != NULL;
}

/* For an ErrorDocument's file, applies the lines of the file's location, as if it had been
 * requested, and then the `always` lines that only the request's location has. */
static int head(eg_request *req, const void *state) {
    const struct changes *changes = state, *document = eg_error_document_state(req);
    bool is_stock = eg_response_is_stock(req);
    int error = 0;
    for (const struct change *each = document ? document->first : NULL; each && !error;
         each = each->next)
        error = each->action->run(req, each->name, each->value);
    for (const struct change *each = changes->first; each && !error; each = each->next)
        if ((each->is_always || !is_stock) && !has_line(document, each))
            error = each->action->run(req, each->name, each->value);
    return error;
}

/* ---- The directive ---- */

static const char *read_name(eg_scope *scope, const char *word, struct change *change) {
    static const char *const reserved[] = {
        "Content-Length", "Transfer-Encoding", "Connection", "Keep-Alive",
        "Trailer",        "Upgrade",           "Date"};
    size_t size = strlen(word);
    size -= size > 0 && word[size - 1] == ':';
    change->name = eg_scope_format(scope, "%.*s", (int)size, word);
    if (!is_token(change->name))
        return eg_scope_format(scope, "\"%s\" is not a header's name", word);
    for (size_t i = 0; i < sizeof reserved / sizeof *reserved; i++)
        if (eg_strcasecmp(change->name, reserved[i]) == 0)
            return eg_scope_format(scope, "%s is the server's to set", reserved[i]);
    return NULL;
}

static const char *read_value(eg_scope *scope, const char *word, struct change *change) {
    if (strncmp(word, "expr=", strlen("expr=")) == 0)
        return "eagerd does not support expr=";
    if (has_control(word, strlen(word)))
        return "the value has a control character";
    char *out = eg_scope_alloc(scope, strlen(word) + 1);
    change->value = out;
    for (; *word; word++) {
        if (word[0] == '%' && word[1] && *++word != '%')
            return "eagerd does not support formats like %t or %{NAME}e; a percent sign is %%";
        *out++ = *word;
    }
    return NULL;
}

static const char *explain_surplus(const char *word) {
    if (eg_strcasecmp(word, "early") == 0 || eg_strncasecmp(word, "env=", strlen("env=")) == 0 ||
        eg_strncasecmp(word, "expr=", strlen("expr=")) == 0)
        return "eagerd does not support early, env= or expr=; put the line in a <VirtualHost> or a "
               "<Location>";
    return "it has too many arguments (a value with spaces needs quotes); write: Header " SYNTAX;
}

static const char *read_change(eg_scope *scope, const char *const *words, struct change *change) {
    change->is_always = eg_strcasecmp(*words, "always") == 0;
    words += change->is_always || eg_strcasecmp(*words, "onsuccess") == 0;
    change->action = actions;
    while (change->action->name && eg_strcasecmp(change->action->name, *words) != 0)
        change->action++;
    if (!change->action->name)
        return eg_scope_format(scope, "eagerd does not support \"%s\"; write: Header " SYNTAX,
                               *words);
    bool has_value = strcmp(change->action->name, "unset") != 0;
    if (!words[1] || (has_value && !words[2]))
        return "it lacks an argument; write: Header " SYNTAX;
    if (words[2 + has_value])
        return explain_surplus(words[2 + has_value]);
    const char *problem = read_name(scope, words[1], change);
    return problem || !has_value ? problem : read_value(scope, words[2], change);
}

static const char *apply_header(eg_scope *scope, void *state, const char *const *words) {
    struct changes *changes = state;
    struct change *change = eg_scope_alloc(scope, sizeof *change);
    *(changes->last ? &changes->last->next : &changes->first) = change;
    changes->last = change;
    change->line = words;
    return read_change(scope, words, change);
}

static const eg_rule rules[] = {
    {"Header", SYNTAX, apply_header, .min_words = 2, .max_words = 64, .flags = EG_ADDS_UP,
     .help = "Changes a header of responses; with always, also of error pages and redirects"},
    {0},
};

static const eg_interceptor interceptor = {
    .rules = rules, .state_size = sizeof(struct changes), .head = head};

EG_MODULE(headers, .interceptor = &interceptor);
