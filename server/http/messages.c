/* Packs heads into strings, and reads them back with a check of every length. */
#include "http/messages.h"

#include "base/chars.h"
#include "base/list.h"

#include <errno.h>

/* ---- Packing ---- */

enum {
    MOST_STRINGS = 6,
    STRING_OVERHEAD_BYTES = sizeof(uint32_t) + 1,
};

static inline char *put_string(char *at, const char *string, uint32_t size) {
    return mempcpy(mempcpy(at, &size, sizeof size), string, size + 1);
}

/* `fixed` has the field that `strings_size` points to. */
static inline struct iovec pack(struct iovec fixed, uint32_t *strings_size,
                                const char *const *strings, size_t count,
                                const struct headers *headers, struct arena *arena) {
    size_t sizes[MOST_STRINGS], size = STRING_OVERHEAD_BYTES * (count + 2 * headers->count);
    for (size_t i = 0; i < count; i++)
        size += sizes[i] = strings[i] ? strlen(strings[i]) : 0;
    for (size_t i = 0; i < headers->count; i++)
        size += headers->lines[i].name_size + headers->lines[i].value_size;
    *strings_size = (uint32_t)size;

    char *start = arena_alloc(arena, fixed.iov_len + size);
    if (!start)
        return (struct iovec){0};

    char *at = mempcpy(start, fixed.iov_base, fixed.iov_len);
    for (size_t i = 0; i < count; i++)
        at = put_string(at, strings[i] ? strings[i] : "", (uint32_t)sizes[i]);
    for (size_t i = 0; i < headers->count; i++) {
        at = put_string(at, headers->lines[i].name, headers->lines[i].name_size);
        at = put_string(at, headers->lines[i].value, headers->lines[i].value_size);
    }
    return (struct iovec){start, fixed.iov_len + size};
}

struct iovec request_pack(struct request_message *fixed, const struct request_head *head,
                          const char *id, const char *cause) {
    const char *strings[] = {id, head->method, head->target, head->protocol, head->path, cause};
    fixed->header_count = (uint32_t)head->headers.count;
    fixed->query_offset = head->query ? (uint32_t)(head->query - head->target) : 0;
    fixed->declared_size = head->declared_size;
    fixed->flags |= (head->extension_method ? REQUEST_HAS_EXTENSION_METHOD : 0) |
                    (head->expects_continue ? REQUEST_EXPECTS_CONTINUE : 0);
    return pack((struct iovec){fixed, sizeof *fixed}, &fixed->strings_size, strings,
                array_length(strings), &head->headers, head->arena);
}

struct iovec response_pack(struct response_message *fixed, const struct headers *headers,
                           const struct labels *labels, struct arena *arena) {
    const char **strings =
        labels ? (const char *[]){labels->route, labels->module, labels->executor, labels->user}
               : NULL;
    size_t count = labels ? sizeof *labels / sizeof *strings : 0;
    fixed->header_count = (uint32_t)headers->count;
    fixed->flags |= labels ? RESPONSE_HAS_LABELS : 0;
    return pack((struct iovec){fixed, sizeof *fixed}, &fixed->strings_size, strings, count, headers,
                arena);
}

/* ---- Unpacking ---- */

struct strings {
    const char *at, *end;
    bool has_run_out;
};

static struct strings strings_in(const char *data, size_t size) {
    return (struct strings){data, data + size, false};
}

static inline const char *next_string(struct strings *strings, uint32_t *size) {
    size_t left = (size_t)(strings->end - strings->at);
    if (left >= STRING_OVERHEAD_BYTES) {
        const char *string = strings->at + sizeof *size;
        memcpy(size, strings->at, sizeof *size);
        if (*size <= left - STRING_OVERHEAD_BYTES && string[*size] == '\0') {
            strings->at = string + *size + 1;
            return string;
        }
    }
    strings->has_run_out = true;
    *size = 0;
    return "";
}

static inline const char *next_or_null(struct strings *strings) {
    uint32_t size;
    const char *string = next_string(strings, &size);
    return size > 0 ? string : NULL;
}

/* The array has no room to grow, and is for reading only. */
static bool read_headers(struct strings *strings, struct headers *headers, size_t count,
                         struct arena *arena) {
    if (count > (size_t)(strings->end - strings->at) / STRING_OVERHEAD_BYTES / 2)
        return false;
    struct header *lines = arena_alloc(arena, count * sizeof *lines);
    if (!lines) {
        errno = ENOMEM;
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        lines[i].name = next_string(strings, &lines[i].name_size);
        lines[i].value = next_string(strings, &lines[i].value_size);
    }
    *headers = (struct headers){lines, count};
    return !strings->has_run_out && strings->at == strings->end;
}

bool request_unpack(const struct request_message *fixed, const char *strings,
                    struct request_head *head, const char **id, const char **cause) {
    struct strings rest = strings_in(strings, fixed->strings_size);
    errno = EPROTO;
    *id = next_or_null(&rest);
    head->method = next_or_null(&rest);
    uint32_t target_size, path_size;
    const char *target = next_string(&rest, &target_size);
    if (fixed->query_offset > target_size)
        return false;
    head->target = target_size ? target : NULL;
    head->query = fixed->query_offset ? target + fixed->query_offset : NULL;
    head->protocol = next_or_null(&rest);
    const char *path = next_string(&rest, &path_size);
    head->path = path_size ? path : NULL;
    head->path_size = path_size;
    *cause = next_or_null(&rest);
    head->declared_size = fixed->declared_size;
    head->extension_method = fixed->flags & REQUEST_HAS_EXTENSION_METHOD;
    head->expects_continue = fixed->flags & REQUEST_EXPECTS_CONTINUE;
    bool has_line = head->method && head->target && head->path;
    return *id && (has_line || (fixed->refusal && !(fixed->flags & REQUEST_HAS_GOOD_HEAD))) &&
           read_headers(&rest, &head->headers, fixed->header_count, head->arena);
}

static bool is_safe_to_send(const struct header *header) {
    size_t at = 0;
    while ((at += length_before_control(header->value + at, header->value_size - at)) <
               header->value_size &&
           header->value[at] == '\t')
        at++;
    return at == header->value_size && header->name_size > 0 &&
           token_length(header->name, header->name_size) == header->name_size &&
           !header_frames_message(header);
}

bool response_unpack(const struct response_message *fixed, const char *strings,
                     struct response_head *head, struct labels *labels, struct arena *arena) {
    struct strings rest = strings_in(strings, fixed->strings_size);
    errno = EPROTO;
    if (fixed->flags & RESPONSE_HAS_LABELS) {
        labels->route = next_or_null(&rest);
        labels->module = next_or_null(&rest);
        labels->executor = next_or_null(&rest);
        labels->user = next_or_null(&rest);
    }
    *head = (struct response_head){.status = fixed->status,

                                   .body_size = fixed->body_size,
                                   .is_streamed = fixed->flags & RESPONSE_IS_STREAMED,
                                   .is_finalized = fixed->flags & RESPONSE_IS_FINALIZED};
    bool is_good = head->status >= 200 && head->status <= 599 && head->body_size <= INT64_MAX &&
                   read_headers(&rest, &head->headers, fixed->header_count, arena);
    for (size_t i = 0; is_good && i < head->headers.count; i++) {
        const struct header *header = &head->headers.lines[i];
        is_good = is_safe_to_send(header);
        head->header_bytes += header->name_size + header->value_size + strlen(": \r\n");
    }
    return is_good;
}
