/* eagerd_json.h: JSON in and out, through Jansson. Add -ljansson to the module's build line.
 *
 *     const char *name;
 *     int error = eg_json_fields(req, "{s:s}", "name", &name);
 *     if (error)
 *         return error;
 *     return eg_send_json(req, 200, eg_json_own(req, json_pack("{s:s}", "hello", name)));
 *
 * The rules at the top of eagerd.h hold here too. The functions are inline, so they are compiled
 * into the module. */
#ifndef EAGERD_JSON_H
#define EAGERD_JSON_H

#include <eagerd.h>

#include <jansson.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* The largest body to parse, which takes many times its size in memory. To allow more, define this
 * before the #include. */
#ifndef EG_JSON_MAX_BYTES
#define EG_JSON_MAX_BYTES (1024 * 1024)
#endif

static inline void eg_json_release_(void *value) {
    json_decref((json_t *)value);
}

/* Makes the request the owner of a new value, and returns the value. Returns NULL if the value is
 * NULL, or if out of memory, in which case the value has been released. */
static inline json_t *eg_json_own(eg_request *req, json_t *value) {
    return value && eg_add_cleanup(req, eg_json_release_, value) == 0 ? value : NULL;
}

/* Parses the body, anew on each call. The request owns the value.
 *
 * EG_EREPLY, for the handler to return: 415 unless the Content-Type is application/json or ends in
 * +json, which also keeps other sites' forms out; 413 past EG_JSON_MAX_BYTES; 400, with the line
 * and column, if it is malformed, not UTF-8, or has a key twice or a \u0000. The errors of
 * eg_check_unencoded and of eg_body. */
static inline int eg_json_body(eg_request *req, json_t **value) {
    const void *data;
    size_t size;
    json_error_t problem;
    *value = NULL;
    const char *type = eg_media_type(req);
    size = strlen(type);
    if (strcmp(type, "application/json") != 0 &&
        (size < 5 || strcmp(type + size - 5, "+json") != 0))
        return eg_error(req, 415, "the body must have Content-Type: application/json");
    int error = eg_check_unencoded(req);
    if (!error)
        error = eg_body(req, &data, &size);
    if (error)
        return error;
    if (size > (size_t)EG_JSON_MAX_BYTES)
        return eg_error(req, 413, "a JSON body may have %zu bytes", (size_t)EG_JSON_MAX_BYTES);
    size_t mark = size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; /* a byte order mark */
    json_t *parsed = json_loadb((const char *)data + mark, size - mark,
                                JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!parsed) {
        /* UTF-16 shows by its NUL bytes. */
        int is_other_charset =
            json_error_code(&problem) == json_error_invalid_utf8 || memchr(data, 0, size) != NULL;
        return eg_error(req, 400, "the JSON is malformed at line %d, column %d: %s%s", problem.line,
                        problem.column, problem.text, is_other_charset ? "; it must be UTF-8" : "");
    }
    *value = eg_json_own(req, parsed);
    return *value ? 0 : EG_ENOMEM;
}

static inline int eg_json_passes_int_(const json_t *value) {
    return json_integer_value(value) < INT_MIN || json_integer_value(value) > INT_MAX;
}

static inline int eg_json_has_large_(json_t *value) {
    int has_large = eg_json_passes_int_(value);
    for (size_t i = 0; !has_large && i < json_array_size(value); i++)
        has_large = eg_json_has_large_(json_array_get(value, i));
    for (void *at = json_object_iter(value); !has_large && at;
         at = json_object_iter_next(value, at))
        has_large = eg_json_has_large_(json_object_iter_value(at));
    return has_large;
}

/* Replaces each integer in the container that no int can hold by a real. */
static inline void eg_json_mark_large_(json_t *container) {
    for (size_t i = 0; i < json_array_size(container); i++) {
        if (eg_json_passes_int_(json_array_get(container, i)))
            json_array_set_new(container, i, json_real(0));
        else
            eg_json_mark_large_(json_array_get(container, i));
    }
    for (void *at = json_object_iter(container); at; at = json_object_iter_next(container, at)) {
        if (eg_json_passes_int_(json_object_iter_value(at)))
            json_object_iter_set_new(container, at, json_real(0));
        else
            eg_json_mark_large_(json_object_iter_value(at));
    }
}

/* Jansson's "i" silently truncates an integer that is too large. To detect that, this unpacks a
 * copy in which such integers are reals, with a format in which only "i" refuses a real. Then it
 * unpacks `value` again, to restore the targets. Returns 1 if an integer was truncated, else 0 or
 * EG_ENOMEM. */
static inline int eg_json_has_cut_int_(eg_request *req, json_t *value, const char *format,
                                       va_list arguments) {
    if (!eg_json_has_large_(value))
        return 0;
    json_t *copy = eg_json_own(req, json_pack("[o]", json_deep_copy(value)));
    char *borrowing = eg_format(req, "%s", format), *lenient = eg_format(req, "%s", format);
    if (!copy || !borrowing || !lenient)
        return EG_ENOMEM;
    eg_json_mark_large_(copy);
    for (size_t i = 0; format[i]; i++) { /* each substitute has a target of the same size */
        if (format[i] == 'O')
            borrowing[i] = lenient[i] = 'o';
        else if (format[i] == 'I')
            lenient[i] = 'F';
    }
    va_list again;
    va_copy(again, arguments);
    int has_cut = json_vunpack_ex(json_array_get(copy, 0), NULL, 0, lenient, arguments) != 0;
    json_vunpack_ex(value, NULL, 0, borrowing, again);
    va_end(again);
    return has_cut;
}

/* Calls eg_json_body, and then json_unpack with that format. Strings last as long as the request.
 * EG_EREPLY, with a 400 that gives the cause, if the body has another shape or a number is too
 * large for the int of an "i". EG_EINVAL for a mistake in the format. */
static inline int eg_json_fields(eg_request *req, const char *format, ...) {
    json_t *value;
    json_error_t problem;
    int error = eg_json_body(req, &value);
    if (error)
        return error;
    va_list arguments;
    va_start(arguments, format);
    error = json_vunpack_ex(value, &problem, 0, format, arguments);
    va_end(arguments);
    if (error && strcmp(problem.source, "<validation>") != 0)
        return EG_EINVAL;
    if (error)
        return eg_error(req, 400, "the JSON has the wrong shape: %s", problem.text);
    va_start(arguments, format);
    int cuts = strchr(format, 'i') ? eg_json_has_cut_int_(req, value, format, arguments) : 0;
    va_end(arguments);
    return cuts > 0 ? eg_error(req, 400, "the JSON has a number that is not from %d to %d", INT_MIN,
                               INT_MAX)
                    : cuts;
}

struct eg_json_text_ {
    char *data;
    size_t size, capacity;
    int is_out_of_memory;
};

/* Jansson ignores some failures of its callback, so this records them. */
static inline int eg_json_append_(const char *piece, size_t size, void *to) {
    struct eg_json_text_ *text = (struct eg_json_text_ *)to;
    if (size >= text->capacity - text->size) {
        size_t capacity = 2 * (text->size + size) + 512;
        char *larger = (char *)realloc(text->data, capacity);
        if (!larger) {
            text->is_out_of_memory = 1;
            return -1;
        }
        text->data = larger;
        text->capacity = capacity;
    }
    memcpy(text->data + text->size, piece, size);
    text->size += size;
    return 0;
}

/* Sends the value as application/json, like eg_send. You still own the value. EG_EINVAL if it
 * contains itself or is NULL, which json_pack returns for text that is not UTF-8. */
static inline int eg_send_json(eg_request *req, int status, const json_t *value) {
    struct eg_json_text_ text = {NULL, 0, 0, 0};
    int failed = json_dump_callback(value, eg_json_append_, &text, JSON_COMPACT | JSON_ENCODE_ANY);
    int error = text.is_out_of_memory ? EG_ENOMEM : failed ? EG_EINVAL : 0;
    if (!error)
        error = eg_send(req, status, "application/json", text.data, text.size);
    free(text.data);
    return error;
}

#endif
