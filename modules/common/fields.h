/* The grammar of header fields (RFC 9110, 5.6), for the modules that read or write them. */
#pragma once

#include <eagerd.h>

#include <stdbool.h>
#include <string.h>

#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Part of a string. */
struct span {
    const char *data;
    size_t size;
};

static inline bool is_token(const char *text) {
    return *text && !text[strspn(text, ALPHANUMERICS "!#$%&'*+-.^_`|~")];
}

static inline bool has_control(const char *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)data[i] < ' ' || data[i] == 0x7f)
            return true;
    return false;
}

/* Without the blanks around it. */
static inline struct span span_trimmed(const char *data, size_t size) {
    for (; size > 0 && (*data == ' ' || *data == '\t'); size--)
        data++;
    while (size > 0 && (data[size - 1] == ' ' || data[size - 1] == '\t'))
        size--;
    return (struct span){data, size};
}

/* In any letter case. */
static inline bool span_is(struct span span, const char *text) {
    return span.size == strlen(text) && eg_strncasecmp(span.data, text, span.size) == 0;
}

/* Takes the next item of a comma-separated list, skipping quoted commas. False at the end. */
static inline bool list_next(const char **list, struct span *item) {
    const char *start = *list + strspn(*list, ", \t"), *at = start;
    for (bool is_quoted = false; *at && (is_quoted || *at != ','); at++)
        is_quoted ^= *at == '"';
    *item = span_trimmed(start, (size_t)(at - start));
    *list = at;
    return at > start;
}

/* Whether that response header lists `wanted`. `compare` is strncmp or eg_strncasecmp. */
static inline bool response_lists(eg_request *req, const char *name, const char *wanted,
                                  int (*compare)(const char *, const char *, size_t)) {
    const char *list;
    struct span item;
    for (size_t i = 0; (list = eg_response_header_at(req, name, i)); i++)
        while (list_next(&list, &item))
            if (item.size == strlen(wanted) && compare(item.data, wanted, item.size) == 0)
                return true;
    return false;
}

/* Adds an item to the last line of that header of the response, and keeps the other lines. */
static inline int response_append(eg_request *req, const char *name, const char *item) {
    size_t count = 0;
    while (eg_response_header_at(req, name, count))
        count++;
    if (count == 0)
        return eg_set_header(req, name, item);
    const char **lines = eg_alloc(req, count * sizeof *lines);
    for (size_t i = 0; lines && i < count; i++)
        lines[i] = eg_response_header_at(req, name, i);
    if (!lines || !(lines[count - 1] = eg_format(req, "%s, %s", lines[count - 1], item)))
        return EG_ENOMEM;
    int error = eg_set_header(req, name, lines[0]);
    for (size_t i = 1; !error && i < count; i++)
        error = eg_add_header(req, name, lines[i]);
    return error;
}
