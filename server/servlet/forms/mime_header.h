/* Takes apart, in place, a header's value of the form: word; name=value; name="value". */
#pragma once

#include <stdbool.h>

/* Cuts off the first word, in lower case. `*rest` is left at the parameters, or NULL. */
char *mime_take_word(char **rest);

/* Finds the parameters that `names` lists up to its NULL, and puts each at the same index of
 * `values`, which starts as all NULL. False if the list is malformed, or has one of them twice,
 * which another reader of the same body might settle the other way. */
bool mime_read_parameters(char *rest, const char *const *names, char **values);
