/* Turns a form's text into UTF-8, where the client says how it is encoded. The functions that
 * return an int give 0, EG_ENOMEM, or EG_EREPLY with the form's refusal set. */
#pragma once

#include "servlet/forms/form.h"

/* The charset among a Content-Type's parameters, which are cut up in place. NULL if there is none,
 * or if text in that charset is UTF-8 already. */
const char *form_charset(char *parameters);

/* Copies the bytes as a string, converted from `charset` unless that is NULL. A NUL is refused. */
int form_decode_text(struct form *form, const char *charset, const char *data, size_t size,
                     char **text);

/* Decodes a part's name or file name from the values of `NAME=` and `NAME*=`, changing them in
 * place. `*name` is NULL if both values are NULL. */
int form_decode_name(struct form *form, char *plain, char *extended, char **name);
