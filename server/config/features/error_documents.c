/* Parses ErrorDocument, and tells a message, a path and a URL apart as httpd does. */
#include "base/chars.h"
#include "base/list.h"
#include "base/percent.h"
#include "config/features/builder.h"

#include <stdlib.h>

enum {
    MAX_ERROR_DOCUMENTS = 1000 /* of one host */
};

static enum error_action action_of(const char *word) {
    if (strchr(word, ' '))
        return ERROR_MESSAGE;
    if (word[0] == '/')
        return ERROR_FILE;
    if (scheme_length(word) > 0)
        return ERROR_REDIRECT;
    return eg_strcasecmp(word, "default") == 0 ? ERROR_DEFAULT : ERROR_MESSAGE;
}

static const char *type_of_file(const char *path) {
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".htm", "text/html; charset=utf-8"},
                                           {".txt", "text/plain; charset=utf-8"},
                                           {".json", "application/json"}};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < array_length(types); i++)
        if (eg_strcasecmp(ending, types[i][0]) == 0)
            return types[i][1];
    return NULL;
}

static bool is_media_type(const char *word) {
    size_t size = token_length(word, strlen(word));
    return size > 0 && word[size] == '/' && is_token(word[size + 1]) && !has_control(word);
}

/* Returns what is wrong with the path, or NULL. */
static const char *read_path(struct config *config, struct error_document_config *document) {
    if (strpbrk(document->text, "?#") || strstr(document->text, "%00"))
        return "the path names a file, so it can have no ?, # or %00";
    char *path = must(arena_string(&config->arena, document->text));
    percent_decode(path);
    document->text = path;
    if (strstr(path, "//") || strstr(path, "/./") || strstr(path, "/../"))
        return "the path must not have an empty, . or .. segment";
    if (!document->type)
        document->type = type_of_file(path);
    return document->type ? NULL
                          : "add a type, as the path ends with none of .html, .txt and .json";
}

/* Returns what is wrong with the line, or NULL. */
static const char *read_words(struct config *config, const struct node *node,
                              struct error_document_config *document) {
    const char *status = node->words[0];
    if (strlen(status) != 3 || strspn(status, "0123456789") != 3 || !is_one_of(status[0], "45"))
        return "the status must be from 400 to 599";
    document->status = (int)strtol(status, NULL, 10);
    document->text = node->words[1];
    document->action = action_of(document->text);
    document->type = node->word_count > 2 ? node->words[2] : NULL;
    if (strstr(document->text, "%{"))
        return "expressions such as %{REQUEST_URI} are not supported";
    if (document->type && !is_media_type(document->type))
        return "the last word is not a type like text/plain; a message with spaces needs quotes";
    if (document->action == ERROR_FILE)
        return read_path(config, document);
    if (document->action != ERROR_MESSAGE && document->type)
        return "only a message or a path has a type";
    if (document->action == ERROR_REDIRECT && document->status == 401)
        return "a client that is sent to a URL never sees the 401; use a message or a path";
    if (document->action == ERROR_MESSAGE && !document->type)
        document->type = type_of_file(".html");
    return NULL;
}

void apply_error_document(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    struct host_config *host = builder->host;
    struct error_document_config document = {
        .pos = node->pos,
        .host = host,
        .location = builder->section ? builder->section->path.text : NULL};
    const char *problem = host->error_documents.count < MAX_ERROR_DOCUMENTS
                              ? read_words(config, node, &document)
                              : "there may be 1000 of these";
    if (problem) {
        diag_add(builder->diag, node->pos, "ErrorDocument %s: %s", node->words[0], problem);
        return;
    }
    indexes_add(config, &host->error_documents, config->error_document_count);
    *CONFIG_ADD(config, error_documents, error_document_count) = document;
}
