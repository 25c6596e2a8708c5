/* The character classes of HTTP's grammar (RFC 9110, 5.5 and 5.6.2), free of the locale. */
#pragma once

#include "base/swar.h"
#include "eagerd.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool is_alphanumeric(char c) {
    return is_digit(c) || is_letter(c);
}

static inline bool is_one_of(char c, const char *set) {
    return c != '\0' && strchr(set, c) != NULL;
}

/* Like strspn, for letters, digits and the characters of `also`. */
static inline size_t alphanumeric_length(const char *text, const char *also) {
    size_t length = 0;
    while (is_alphanumeric(text[length]) || is_one_of(text[length], also))
        length++;
    return length;
}

static inline bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static inline bool is_control(char c) {
    return (unsigned char)c < ' ' || c == 0x7f;
}

static inline bool has_control(const char *text) {
    while (!is_control(*text))
        text++;
    return *text != '\0';
}

/* How many of the first `size` bytes come before a control character. */
static inline size_t length_before_control(const char *data, size_t size) {
    size_t length = 0;
    for (; size - length >= WORD_BYTES; length += WORD_BYTES) {
        uint64_t controls = swar_controls(swar_at(data + length));
        if (controls)
            return length + swar_first(controls);
    }
    while (length < size && !is_control(data[length]))
        length++;
    return length;
}

static inline bool is_token(char c) {
    /* clang-format off */
    static const bool tokens[256] = {
        ['0' ... '9'] = true, ['A' ... 'Z'] = true, ['a' ... 'z'] = true,
        ['!'] = true, ['#'] = true, ['$'] = true, ['%'] = true, ['&'] = true, ['\''] = true,
        ['*'] = true, ['+'] = true, ['-'] = true, ['.'] = true, ['^'] = true, ['_'] = true,
        ['`'] = true, ['|'] = true, ['~'] = true};
    /* clang-format on */
    return tokens[(unsigned char)c];
}

/* How many of the first `size` bytes are token characters. */
static inline size_t token_length(const char *data, size_t size) {
    size_t length = 0;
    while (length < size && is_token(data[length]))
        length++;
    return length;
}

/* -1 if it is not a hexadecimal digit. */
static inline int hex_value(char c) {
    if (is_digit(c))
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* ASCII only, whatever the locale. */
static inline char to_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static inline char *lower_in_place(char *text) {
    for (char *at = text; *at; at++)
        *at = to_lower(*at);
    return text;
}

/* strcasestr for ASCII, whatever the locale. */
static inline const char *find_in_any_case(const char *text, const char *wanted) {
    for (size_t size = strlen(wanted); *text; text++)
        if (eg_strncasecmp(text, wanted, size) == 0)
            return text;
    return NULL;
}

#define BOM "\xef\xbb\xbf"

/* 3 if the bytes start with UTF-8's byte order mark, else 0. */
static inline size_t byte_order_mark_size(const char *data, size_t size) {
    return size >= strlen(BOM) && memcmp(data, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
}
