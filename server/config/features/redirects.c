/* Parses, merges and matches Redirect lines. */
#include "config/features/redirects.h"

#include "base/chars.h"
#include "base/list.h"
#include "config/features/builder.h"

#include <stdlib.h>

enum {
    MAX_REDIRECTS = 10000, /* per host; a request is compared with each in turn */
    MAX_VARIABLES = 8,
};

/* ---- Matching ---- */

/* A prefix matches at a segment boundary. If the prefix ends with a slash, the path must have that
 * slash too. */
static bool covers(const char *prefix, size_t prefix_size, const char *whole, size_t size) {
    return prefix_size <= size &&
           (prefix_size == size || whole[prefix_size] == '/' || prefix[prefix_size - 1] == '/') &&
           memcmp(prefix, whole, prefix_size) == 0;
}

const struct redirect *redirects_find(const struct redirect_list *list, const char *path,
                                      size_t size) {
    for (; list; list = list->outer)
        for (const struct redirect *line = list->first; line; line = line->next)
            if (covers(line->path, line->path_size, path, size))
                return line;
    return NULL;
}

size_t redirect_read_variable(const char *text, enum redirect_variable *variable) {
    static const char *const names[] = {[REDIRECT_HTTP_HOST] = "%{HTTP_HOST}",
                                        [REDIRECT_SERVER_NAME] = "%{SERVER_NAME}",
                                        [REDIRECT_REQUEST_URI] = "%{REQUEST_URI}"};
    for (*variable = 0; *text == '%' && *variable < REDIRECT_VARIABLES; ++*variable)
        if (eg_strncasecmp(text, names[*variable], strlen(names[*variable])) == 0)
            return strlen(names[*variable]);
    return 0;
}

/* ---- Parsing. A function that returns a string returns the error, or NULL. ---- */

static bool takes_url(int status) {
    return (status >= 300 && status <= 303) || status == 307 || status == 308;
}

/* Returns the status, 0 if the word is no status at all, or -1 for a status that is not allowed. */
static int read_status(const char *word) {
    static const struct {
        const char *name;
        int status;
    } names[] = {{"permanent", 301}, {"temp", 302}, {"seeother", 303}, {"gone", 410}};
    for (size_t i = 0; i < array_length(names); i++)
        if (eg_strcasecmp(word, names[i].name) == 0)
            return names[i].status;
    if (!is_digit(word[0]))
        return 0;
    bool is_number = strlen(word) == 3 && strspn(word, "0123456789") == 3;
    int status = is_number ? (int)strtol(word, NULL, 10) : 0;
    return takes_url(status) || status == 204 || (status >= 400 && status <= 599) ? status : -1;
}

static const char *read_path(struct redirect *line, const char *path, const char *location) {
    size_t size = strlen(path);
    if (path[0] != '/')
        return "the path must start with /";
    if (strpbrk(path, "*?"))
        return "the path can have no wildcard or query; it covers all below it anyway";
    for (const char *at = path; *at; at++) {
        if (*at == '%' && hex_value(at[1]) >= 0 && hex_value(at[2]) >= 0)
            return "write the path decoded, with no % escapes";
        size_t segment = *at == '/' ? strcspn(at + 1, "/") : 0;
        if (*at == '/' && at[1] && segment <= 2 && strspn(at + 1, ".") == segment)
            return "the path must not have an empty, . or .. segment";
    }
    if (location && !covers(location, strlen(location), path, size) &&
        !covers(path, size, location, strlen(location)))
        return "the path is outside this <Location>; write it whole, from the root";
    line->path = path;
    line->path_size = size;
    return NULL;
}

static const char *read_variables(struct redirect *line) {
    enum redirect_variable ignored;
    for (const char *at = line->url; (at = strstr(at, "%{")); at++) {
        if (line->path)
            return "only a line without a path, inside <Location>, may have a %{VARIABLE}";
        if (!redirect_read_variable(at, &ignored))
            return "the only variables are %{HTTP_HOST}, %{SERVER_NAME} and %{REQUEST_URI}";
        if (++line->variable_count > MAX_VARIABLES)
            return "the URL has more than 8 variables";
    }
    return NULL;
}

size_t scheme_length(const char *url) {
    size_t length = alphanumeric_length(url, "+-.");
    return length > 0 && url[length] == ':' ? length + 1 : 0;
}

static const char *read_url(struct redirect *line, const char *url) {
    size_t scheme = scheme_length(url);
    const char *host = url + scheme + strspn(url + scheme, "/");
    if (scheme == 0 && url[0] != '/')
        return "the URL must start with a scheme, like https://, or with /";
    /* Otherwise the client could choose the host through the request's path. */
    if (scheme > 0 && (!*host || eg_strncasecmp(host, "%{REQUEST_URI}", 14) == 0))
        return "the URL has no host";
    line->url = url;
    return read_variables(line);
}

/* `words` are the arguments after the status. */
static const char *read_words(struct redirect *line, const char *const *words, size_t count,
                              const char *location) {
    size_t urls = takes_url(line->status);
    if (count > urls + 1)
        return urls ? "the first of three arguments must be permanent, temp, seeother or a number"
                    : "that status takes no URL";
    if (count < urls || (count == urls && !location))
        return urls ? "it needs a path and a URL; only inside <Location> is a URL enough"
                    : "it needs a path, except inside <Location>";
    const char *problem = count > urls ? read_path(line, words[0], location) : NULL;
    return problem || !urls ? problem : read_url(line, words[count - 1]);
}

static void append(struct redirect_list *list, struct redirect_list more) {
    if (!more.first)
        return;
    *(list->first ? &list->last->next : &list->first) = more.first;
    list->last = more.last;
}

/* `section` is NULL outside any <Location>. */
static void add(struct builder *builder, const struct node *node, struct location_config *section) {
    struct config *config = builder->config;
    struct redirect *line = must(arena_zalloc(&config->arena, sizeof *line));
    bool is_short_form = eg_strcasecmp(node->name, "Redirect") != 0;
    int written = is_short_form ? 0 : read_status(node->words[0]);
    line->status = written                                               ? written
                   : eg_strcasecmp(node->name, "RedirectPermanent") == 0 ? 301
                                                                         : 302;
    size_t skipped = written != 0;
    const char *problem = "the status must be 204, 300 to 303, 307, 308, or from 400 to 599";
    if (written >= 0)
        problem = read_words(line, node->words + skipped, node->word_count - skipped,
                             section ? section->path.text : NULL);
    if (!problem && ++builder->host->redirects.count > MAX_REDIRECTS)
        problem = "a host may have 10000 of these";
    if (problem) {
        diag_add(builder->diag, node->pos, "%s %s: %s", node->name, node->words[0], problem);
        return;
    }
    config->has_redirects = true;
    /* The URL needs the local port if a request has no Host header. */
    config->needs_local_address |= line->url && (line->url[0] == '/' || line->variable_count > 0);
    if (section && !line->path)
        section->redirects.whole = line;
    else
        append(section ? &section->redirects.listed : &builder->host->redirects.listed,
               (struct redirect_list){.first = line, .last = line});
}

void apply_redirect(struct builder *builder, const struct node *node) {
    bool says_none = node->word_count == 1 && eg_strcasecmp(node->words[0], "None") == 0;
    if (says_none && !builder->section)
        diag_add(builder->diag, node->pos, "Redirect None belongs inside <Location>");
    else if (says_none)
        builder->section->redirects.is_exempt = true;
    else
        add(builder, node, builder->section);
}

/* ---- Merging ---- */

void finish_redirects(struct builder *builder) {
    struct config *config = builder->config;
    for (size_t i = 1; i < config->host_count; i++)
        config->hosts[i].redirects.listed.outer = &config->hosts[0].redirects.listed;
}

void combine_redirects(struct builder *builder, struct location_config *first,
                       const struct location_config *later) {
    (void)builder;
    if (later->redirects.whole)
        first->redirects.whole = later->redirects.whole;
    first->redirects.is_exempt |= later->redirects.is_exempt;
    append(&first->redirects.listed, later->redirects.listed);
}

static void overlay(struct builder *builder, struct location_redirects *merged,
                    const struct location_redirects *section) {
    if (section->is_exempt)
        *merged = (struct location_redirects){.is_exempt = true};
    if (section->whole)
        merged->whole = section->whole;
    if (!section->listed.first)
        return;
    struct redirect_list *outer = must(arena_alloc(&builder->config->arena, sizeof *outer));
    *outer = merged->listed;
    merged->listed = section->listed;
    merged->listed.outer = outer;
}

void merge_redirects(struct builder *builder, const struct merge *merge) {
    overlay(builder, &merge->location->redirects, &merge->shared->redirects);
    overlay(builder, &merge->location->redirects, &merge->own->redirects);
}
