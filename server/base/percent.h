/* The %XX escapes of URLs. */
#pragma once

#include "base/chars.h"

/* The byte that the escape at `at` stands for, or -1 if it is malformed. */
static inline int percent_value(const char *at) {
    int high = hex_value(at[1]), low = high < 0 ? -1 : hex_value(at[2]);
    return low < 0 ? -1 : high * 16 + low;
}

/* Decodes in place, in one pass. A malformed escape stays as it is. */
static inline void percent_decode(char *text) {
    char *out = strchr(text, '%');
    if (!out)
        return;
    for (const char *at = out; *at; out++) {
        int value = *at == '%' ? percent_value(at) : -1;
        *out = (char)(value < 0 ? *at : value);
        at += value < 0 ? 1 : 3;
    }
    *out = '\0';
}
