/* Helpers on top of Jansson, for text that need not be UTF-8 and for fields that may be missing. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Never NULL. JSON cannot carry other bytes, so text that is not UTF-8 is escaped as in a log. */
json_t *json_text(const char *text);
json_t *json_textf(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Like json_text, but cut to 4 KiB. */
json_t *json_text_bounded(const char *text);

/* "" or 0 for what is missing. */
static inline const char *json_text_of(const json_t *string) {
    return json_is_string(string) ? json_string_value(string) : "";
}

static inline const char *json_text_at(const json_t *object, const char *key) {
    return json_text_of(json_object_get(object, key));
}

static inline int64_t json_integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline bool json_true_at(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static inline void json_put_integer(json_t *object, const char *key, int64_t value) {
    json_object_set_new(object, key, json_integer(value));
}

/* Takes `value`. The key is treated as by json_text. */
static inline void json_put_by_text(json_t *object, const char *key, json_t *value) {
    json_t *text = json_text(key);
    json_object_set_new(object, json_string_value(text), value);
    json_decref(text);
}

/* Every message has a "type". */
static inline json_t *message_new(const char *type) {
    return json_pack("{s:s}", "type", type);
}

static inline json_t *message_with_text(const char *type, const char *text) {
    return json_pack("{s:s, s:o}", "type", type, "text", json_text(text));
}

static inline bool message_is(const json_t *message, const char *type) {
    return strcmp(json_text_at(message, "type"), type) == 0;
}
