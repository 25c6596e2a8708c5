/* Text in aligned columns, for a terminal. Every cell is escaped, since clients write some of it.
 */
#pragma once

#include "base/arena.h"

#include <stdint.h>
#include <stdio.h>

enum {
    MAX_COLUMNS = 16
};

struct table {
    struct arena arena;
    const char **cells;
    size_t cell_count, column_count;
    size_t widths[MAX_COLUMNS];
    char alignments[MAX_COLUMNS];
};

/* `headings` are parted by blanks. One that starts with '>' is of a column aligned to the right. */
void table_begin(struct table *table, const char *headings);

/* The cells, row by row. */
void table_text(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
void table_number(struct table *table, int64_t number);

/* Prints and frees it. */
void table_end(struct table *table, FILE *out);

/* A line outside a table, escaped likewise. */
void print_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Three figures or so, with a unit: "850us", "12.5ms", "3m20s". */
struct span_text {
    char text[24];
};
struct span_text span(int64_t microseconds);
