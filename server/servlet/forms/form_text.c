/* Converts charsets, and undoes the three ways in which clients escape a part's name. */
#include "servlet/forms/form.h"

#include "base/percent.h"

#include <errno.h>
#include <iconv.h>
#include <openssl/evp.h>

enum {
    MOST_GROWTH = 3 /* the most bytes of UTF-8 that one byte of an allowed charset becomes */
};

/* ---- Charsets ---- */

static bool is_utf8(const char *charset) {
    return !*charset || eg_strcasecmp(charset, "utf-8") == 0 ||
           eg_strcasecmp(charset, "utf8") == 0 || eg_strcasecmp(charset, "us-ascii") == 0 ||
           eg_strcasecmp(charset, "ascii") == 0;
}

const char *form_charset(char *parameters) {
    char *charset = NULL;
    mime_read_parameters(parameters, (const char *const[]){"charset", NULL}, &charset);
    return charset && !is_utf8(charset) ? charset : NULL;
}

/* The families that the web uses. A client must not choose among all of iconv's converters, or pass
 * it options, since the rare ones have had overflows. */
static bool is_allowed(const char *charset) {
    static const char *const families[] = {
        "iso-8859-", "latin", "windows-", "cp125",   "koi8-",     "utf-16", "euc-jp", "euc-kr",
        "shift_jis", "gb",    "big5",     "iso8859", "iso_8859-", "cp932",  "tis-620"};
    if (charset[alphanumeric_length(charset, "-_")])
        return false;
    for (size_t i = 0; i < array_length(families); i++)
        if (eg_strncasecmp(charset, families[i], strlen(families[i])) == 0)
            return true;
    return false;
}

/* For a charset that cannot be converted. ASCII reads the same in nearly every charset, known or
 * not. ESC is a shift in ISO 2022. */
static int pass_if_ascii(struct form *form, const char *charset, const char *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)data[i] > 127 || data[i] == '\033' || data[i] == '\0')
            return form_refuse_charset(form, charset);
    return 0;
}

/* Replaces `*data` and `*size`. */
static int convert(struct form *form, const char *charset, const char **data, size_t *size) {
    size_t room = MOST_GROWTH * *size;
    char *in = (char *)*data, *start = arena_alloc(form->arena, room + 1), *out = start;
    if (!start)
        return EG_ENOMEM;
    if (!is_allowed(charset))
        return pass_if_ascii(form, charset, *data, *size);
    iconv_t converter = iconv_open("UTF-8", charset);
    if ((intptr_t)converter == -1)
        return errno == EINVAL ? pass_if_ascii(form, charset, *data, *size) : EG_ENOMEM;
    bool is_valid = iconv(converter, &in, size, &out, &room) != (size_t)-1 &&
                    iconv(converter, NULL, NULL, &out, &room) != (size_t)-1;
    iconv_close(converter);
    *data = start;
    *size = (size_t)(out - start);
    return is_valid
               ? 0
               : form_refuse(form, 400,
                             arena_format(form->arena, "a form's text is not valid %s", charset));
}

int form_decode_text(struct form *form, const char *charset, const char *data, size_t size,
                     char **text) {
    int error = charset && !is_utf8(charset) ? convert(form, charset, &data, &size) : 0;
    if (error)
        return error;
    if (memchr(data, '\0', size))
        return form_refuse_nul(form);
    *text = arena_copy(form->arena, data, size);
    return *text ? 0 : EG_ENOMEM;
}

/* ---- Names ---- */

/* Browsers escape these three bytes and no others, not even the percent sign. */
static char *undo_browser_escapes(char *name) {
    char *out = name;
    for (const char *at = name; *at; out++) {
        int value = *at == '%' ? percent_value(at) : -1;
        bool escaped = value == '"' || value == '\r' || value == '\n';
        *out = (char)(escaped ? value : *at);
        at += escaped ? 3 : 1;
    }
    *out = '\0';
    return name;
}

/* RFC 8187: utf-8''men%C3%BC. RFC 7578 forbids it in a form, but .NET and older Python send it. */
static int decode_extended(struct form *form, char *value, char **name) {
    const char *charset = strsep(&value, "'");
    strsep(&value, "'"); /* the language */
    if (!value)
        return form_refuse(form, 400,
                           "a form part's name* or filename* is not charset'language'text");
    if (strstr(value, "%00"))
        return form_refuse_nul(form);
    percent_decode(value);
    return form_decode_text(form, charset, value, strlen(value), name);
}

/* RFC 2047, as .NET writes a name that is not ASCII: =?utf-8?B?bWVuw7w=?= */
static const char WORD_START[] = "=?utf-8?B?", WORD_END[] = "?=";

static bool is_encoded_word(const char *value) {
    const char *end = eg_strncasecmp(value, WORD_START, strlen(WORD_START)) == 0
                          ? strchr(value + strlen(WORD_START), '?')
                          : NULL;
    return end && strcmp(end, WORD_END) == 0;
}

static int decode_word(struct form *form, const char *word, char **name) {
    const char *base64 = word + strlen(WORD_START);
    size_t size = strlen(base64) - strlen(WORD_END);
    unsigned char *bytes = arena_alloc(form->arena, size + 1);
    if (!bytes)
        return EG_ENOMEM;
    int count = EVP_DecodeBlock(bytes, (const unsigned char *)base64, (int)size);
    if (count <= 0)
        return form_refuse(form, 400, "a form part's name or filename has malformed base64");
    count -= (base64[size - 1] == '=') + (base64[size - 2] == '='); /* it counts the padding too */
    return form_decode_text(form, NULL, (const char *)bytes, (size_t)count, name);
}

int form_decode_name(struct form *form, char *plain, char *extended, char **name) {
    if (extended)
        return decode_extended(form, extended, name);
    if (plain && is_encoded_word(plain))
        return decode_word(form, plain, name);
    *name = plain ? undo_browser_escapes(plain) : NULL;
    return 0;
}
