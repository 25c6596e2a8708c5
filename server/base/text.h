/* Builds text in memory of a fixed size. What does not fit is cut; nothing allocates. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct text {
    char *data;
    size_t size, capacity;
};

/* Text in an array, keeping one byte for the NUL or newline that ends it. */
#define TEXT_IN(array) ((struct text){.data = (array), .capacity = sizeof(array) - 1})

/* The slow path of text_bytes: copies what fits. Out of line, so that text_bytes can be inlined. */
void text_fill(struct text *text, const void *data);

static inline void text_bytes(struct text *text, const void *data, size_t size) {
    if (size > text->capacity - text->size) {
        text_fill(text, data);
        return;
    }
    memcpy(text->data + text->size, data, size);
    text->size += size;
}

static inline void text_string(struct text *text, const char *string) {
    text_bytes(text, string, strlen(string));
}

/* These two end the text, using the byte that TEXT_IN reserved. */
static inline const char *text_end(struct text *text) {
    text->data[text->size] = '\0';
    return text->data;
}

static inline void text_end_line(struct text *text) {
    text->data[text->size++] = '\n';
}

void text_number(struct text *text, uint64_t number);
void text_format(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_vformat(struct text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

enum escaping {
    ESCAPE_MESSAGE, /* control characters: the text cannot end its line or drive a terminal */
    ESCAPE_FIELD,   /* also quotes, backslashes and all that is not ASCII, as httpd's access log */
};

void text_escaped(struct text *text, const char *data, size_t size, enum escaping escaping);
