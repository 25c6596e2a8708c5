/* Takes apart, in place, a header's value of the form: word; name=value; name="value". */
#pragma once

#include <stdbool.h>

/* Cuts off the first word, in lower case. `*rest` is left at the parameters, or NULL. */
char *mime_take_word(char **rest);

/* Finds the parameters in `names`, which ends with NULL, and puts each value at the same index of
 * `values`, which starts as all NULL. False if the header is malformed or has one of the names
 * twice, since another parser of the same body might pick the other value. */
bool mime_read_parameters(char *rest, const char *const *names, char **values);
