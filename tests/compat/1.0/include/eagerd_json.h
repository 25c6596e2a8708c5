/* eagerd_json.h: JSON in and out, through Jansson. Add -ljansson to the module's build line.
 *
 *     const char *name;
 *     int error = eg_json_fields(req, "{s:s}", "name", &name);
 *     if (error)
 *         return error;
 *     return eg_send_json(req, 200, eg_json_own(req, json_pack("{s:s}", "hello", name)));
 *
 * The rules at the top of eagerd.h hold here too. All of it is compiled into the module.
 */
#ifndef EAGERD_JSON_H
#define EAGERD_JSON_H

#include <eagerd.h>

#include <jansson.h>
#include <stdarg.h>
#include <string.h>

/* A parsed document takes many times its size. Define this first to allow more. */
#ifndef EG_JSON_MAX_BYTES
#define EG_JSON_MAX_BYTES (1024 * 1024)
#endif

static inline void eg_json_release_(void *value) {
    json_decref((json_t *)value);
}

/* Makes the request the owner of a new value, and returns that. NULL if the value is NULL, or if
 * out of memory; it has then been released. */
static inline json_t *eg_json_own(eg_request *req, json_t *value) {
    return value && eg_add_cleanup(req, eg_json_release_, value) == 0 ? value : NULL;
}

/* Parses the body, anew on each call. The request owns the value.
 *
 * EG_EREPLY, for the handler to return: 415 unless the Content-Type is application/json or ends in
 * +json, which also keeps other sites' forms out; 413 past EG_JSON_MAX_BYTES; 400, with the place,
 * if it is malformed, not UTF-8, or has a key twice or a \u0000. The errors of eg_body. */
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
    int error = eg_body(req, &data, &size);
    if (error)
        return error;
    if (size > (size_t)EG_JSON_MAX_BYTES)
        return eg_error(req, 413, "a JSON body may have %zu bytes", (size_t)EG_JSON_MAX_BYTES);
    size_t mark =
        size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; /* as Windows saves it */
    json_t *parsed = json_loadb((const char *)data + mark, size - mark,
                                JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!parsed)
        return eg_error(req, 400, "the JSON is malformed at line %d, column %d: %s", problem.line,
                        problem.column, problem.text);
    *value = eg_json_own(req, parsed);
    return *value ? 0 : EG_ENOMEM;
}

/* eg_json_body, and then json_unpack with that format. Strings last as long as the request. A body
 * of another shape is EG_EREPLY with a 400 that says how; EG_EINVAL for a mistake in the format.
 * Read an integer by "I" into a json_int_t: Jansson's "i" silently cuts one that is too large. */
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
    return error ? eg_error(req, 400, "the JSON has the wrong shape: %s", problem.text) : 0;
}

/* eg_send for a value, which stays yours, as application/json. EG_EINVAL if it is NULL, as
 * json_pack gives for text that is not UTF-8, or if it contains itself. */
static inline int eg_send_json(eg_request *req, int status, const json_t *value) {
    size_t size = json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
    char *text = (char *)eg_alloc(req, size);
    if (!text || size == 0)
        return text ? EG_EINVAL : EG_ENOMEM;
    if (json_dumpb(value, text, size, JSON_COMPACT | JSON_ENCODE_ANY) != size)
        return EG_ENOMEM;
    return eg_send(req, status, "application/json", text, size);
}

#endif
