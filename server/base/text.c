/* Numbers, printf and log escaping for fixed-size text. */
#include "base/text.h"

#include "base/swar.h"

#include <stdbool.h>
#include <stdio.h>

void text_fill(struct text *text, const void *data) {
    memcpy(text->data + text->size, data, text->capacity - text->size);
    text->size = text->capacity;
}

void text_number(struct text *text, uint64_t number) {
    char digits[20];
    char *first = digits + sizeof digits;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    text_bytes(text, first, (size_t)(digits + sizeof digits - first));
}

void text_vformat(struct text *text, const char *format, va_list arguments) {
    size_t room = text->capacity - text->size;
    int wanted = vsnprintf(text->data + text->size, room + 1, format, arguments);
    if (wanted > 0)
        text->size += (size_t)wanted < room ? (size_t)wanted : room;
}

void text_format(struct text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vformat(text, format, arguments);
    va_end(arguments);
}

/* U+0080 to U+009F in UTF-8: terminals obey them, and some log readers end a line at U+0085. */
static bool starts_c1_control(const unsigned char *bytes, size_t size) {
    return size >= 2 && bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] <= 0x9f;
}

static bool needs_escape(const unsigned char *bytes, size_t at, size_t size, enum escaping how) {
    unsigned char byte = bytes[at];
    if (byte < ' ' || byte == 0x7f)
        return true;
    if (how == ESCAPE_FIELD)
        return byte > 0x7f || byte == '"' || byte == '\\';
    return starts_c1_control(bytes + at, size - at) ||
           (at > 0 && starts_c1_control(bytes + at - 1, 2));
}

static bool may_need_escape(uint64_t word) {
    return swar_controls(word) | swar_beyond_ascii(word) | swar_has(word, '"') |
           swar_has(word, '\\');
}

/* False if it does not fit: half an escape could swallow the quote that follows. */
static bool escape(struct text *text, unsigned char byte) {
    static const char named[] = "\n\r\t\"\\", names[] = "nrt\"\\";
    const char *found = byte ? strchr(named, byte) : NULL;
    if (text->capacity - text->size < (found ? strlen("\\n") : strlen("\\xff")))
        return false;
    if (found)
        text_format(text, "\\%c", names[found - named]);
    else
        text_format(text, "\\x%02x", byte);
    return true;
}

void text_escaped(struct text *text, const char *data, size_t size, enum escaping escaping) {
    const unsigned char *bytes = (const unsigned char *)data;
    size_t plain_from = 0;
    for (size_t at = 0; at < size && text->size < text->capacity; at++) {
        while (size - at > WORD_BYTES && !may_need_escape(swar_at(data + at)))
            at += WORD_BYTES;
        if (!needs_escape(bytes, at, size, escaping))
            continue;
        text_bytes(text, data + plain_from, at - plain_from);
        if (!escape(text, bytes[at]))
            return;
        plain_from = at + 1;
    }
    text_bytes(text, data + plain_from, size - plain_from);
}
