/* Numbers as a config file writes them: counts, sizes and durations. */
#pragma once

#include "base/text.h"
#include "config/schema/directive.h"

/* False if it is not one. What overflows becomes INT64_MAX, for the range check to refuse. */
bool value_parse(enum value_type type, const char *word, int64_t *value);

/* In the largest unit that is exact. */
void value_print(struct text *text, enum value_type type, int64_t value);
void value_print_range(struct text *text, const struct directive *directive);

/* A number or a choice, checked against the directive's range. */
bool value_read(const struct directive *directive, const char *word, int64_t *value,
                struct source_pos pos, struct diagnostics *diag);
