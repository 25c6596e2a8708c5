/* Prints aligned columns. Every cell is escaped, since some of the text comes from clients. */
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

/* `headings` are separated by spaces. A leading '>' aligns that column to the right. */
void table_begin(struct table *table, const char *headings);

/* Each adds one cell, row by row. */
void table_text(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
void table_number(struct table *table, int64_t number);

/* Prints and frees the table. */
void table_end(struct table *table, FILE *out);

/* A line outside a table, escaped likewise. */
void print_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Formats a duration to about three digits, with a unit: "850us", "12.5ms", "3m20s". */
struct duration_text {
    char text[24];
};
struct duration_text format_duration(int64_t microseconds);
