/* Parses the parameters of Content-Type and Content-Disposition (RFC 9110, section 5.6.6), as
 * clients really write them. */
#include "servlet/forms/form.h"

#include "base/chars.h"

#include <string.h>

static char *skip_blanks(char *at) {
    return at + strspn(at, " \t");
}

/* Whether the text after a quote is the end of the line, or a further parameter. */
static bool may_follow_value(const char *at) {
    if (*at != ';')
        return !*at;
    at += strspn(at, "; \t");
    size_t size = token_length(at, strlen(at));
    return !*at || (size > 0 && at[size] == '=' && at[size + 1] != '\\');
}

/* `at` follows the opening quote. Returns what follows the closing one, or NULL if there is none.
 * Browsers send a backslash as it is, while some libraries put one before a quote; so it escapes
 * only a quote that could not end the value. */
static char *unquote(char *at) {
    char *out = at;
    for (; *at && *at != '"'; at++) {
        if (at[0] == '\\' && at[1] == '"' && !may_follow_value(at + 2))
            at++;
        *out++ = *at;
    }
    if (!*at)
        return NULL;
    *out = '\0';
    return at + 1;
}

/* Takes one name=value off `*rest`, which follows a semicolon, and is NULL after the last. */
static bool take_parameter(char **rest, char **name, char **value) {
    *name = *rest + strspn(*rest, "; \t");
    char *name_end = *name + strcspn(*name, "=; \t"), *at = skip_blanks(name_end), *value_end;
    if (*at != '=') {
        *value = *rest = NULL;
        return !**name;
    }
    *name_end = '\0';
    at = skip_blanks(at + 1);
    *value = at + (*at == '"');
    value_end = *at == '"' ? unquote(at + 1) : at + strcspn(at, "; \t");
    if (!value_end)
        return false;
    at = skip_blanks(value_end);
    bool valid = !*at || *at == ';';
    *rest = *at ? at + 1 : NULL;
    *value_end = '\0';
    return valid;
}

bool mime_read_parameters(char *rest, const char *const *names, char **values) {
    for (char *name, *value; rest;) {
        if (!take_parameter(&rest, &name, &value))
            return false;
        size_t i = 0;
        while (names[i] && eg_strcasecmp(name, names[i]) != 0)
            i++;
        if (names[i] && values[i])
            return false;
        if (names[i])
            values[i] = value;
    }
    return true;
}

char *mime_take_word(char **rest) {
    char *word = skip_blanks(strsep(rest, ";"));
    word[strcspn(word, " \t")] = '\0';
    return lower_in_place(word);
}
