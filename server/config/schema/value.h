/* Numbers as a config file writes them: counts, sizes and durations. */
#pragma once

#include "base/text.h"
#include "config/schema/directive.h"

/* False if `word` is not a number of that type. An overflow gives INT64_MAX, which the range check
 * then refuses. */
bool value_parse(enum value_type type, const char *word, int64_t *value);

/* Prints in the largest unit that divides the value. */
void value_print(struct text *text, enum value_type type, int64_t value);
void value_print_range(struct text *text, const struct directive *directive);

/* Parses a number or a choice and checks the directive's range. False after adding an error. */
bool value_read(const struct directive *directive, const char *word, int64_t *value,
                struct source_pos pos, struct diagnostics *diag);
