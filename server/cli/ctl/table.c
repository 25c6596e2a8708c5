/* Collects the cells, so that it knows the widths before it prints. */
#include "cli/ctl/table.h"

#include "base/must.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdbool.h>

/* In characters, which is right for all but the wide scripts. */
static size_t width_of(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

__attribute__((format(printf, 2, 0))) static const char *
escaped(struct text *out, const char *format, va_list arguments) {
    char memory[4096];
    struct text raw = TEXT_IN(memory);
    text_vformat(&raw, format, arguments);
    text_escaped(out, raw.data, raw.size, ESCAPE_MESSAGE);
    return text_end(out);
}

void print_line(FILE *out, const char *format, ...) {
    char memory[4096];
    va_list arguments;
    va_start(arguments, format);
    fprintf(out, "%s\n", escaped(&TEXT_IN(memory), format, arguments));
    va_end(arguments);
}

void table_text(struct table *table, const char *format, ...) {
    char memory[1024];
    va_list arguments;
    va_start(arguments, format);
    const char *cell =
        must(arena_string(&table->arena, escaped(&TEXT_IN(memory), format, arguments)));
    va_end(arguments);
    size_t *width = &table->widths[table->cell_count % table->column_count];
    if (width_of(cell) > *width)
        *width = width_of(cell);
    *ARENA_ADD(&table->arena, table->cells, table->cell_count) = cell;
}

void table_number(struct table *table, int64_t number) {
    table_text(table, "%" PRId64, number);
}

void table_begin(struct table *table, const char *headings) {
    *table = (struct table){.column_count = 1};
    for (const char *at = headings; (at = strchr(at, ' ')); at++)
        table->column_count++;
    for (size_t i = 0; i < table->column_count; i++) {
        table->alignments[i] = *headings;
        headings += *headings == '>';
        int size = (int)strcspn(headings, " ");
        table_text(table, "%.*s", size, headings);
        headings += size + 1;
    }
}

void table_end(struct table *table, FILE *out) {
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count;
        int padding = (int)(table->widths[column] - width_of(table->cells[i]));
        bool right = table->alignments[column] == '>', last = column + 1 == table->column_count;
        fprintf(out, "%*s%s%*s%s", right ? padding : 0, "", table->cells[i],
                right || last ? 0 : padding, "", last ? "\n" : "  ");
    }
    arena_release(&table->arena);
}

struct duration_text format_duration(int64_t microseconds) {
    struct duration_text out;
    struct text text = TEXT_IN(out.text);
    int64_t seconds = microseconds / 1000000;
    if (microseconds < 1000)
        text_format(&text, "%" PRId64 "us", microseconds);
    else if (seconds == 0)
        text_format(&text, "%.*fms", microseconds < 100000, (double)microseconds / 1e3);
    else if (seconds < 60)
        text_format(&text, "%.1fs", (double)microseconds / 1e6);
    else if (seconds < 3600)
        text_format(&text, "%" PRId64 "m%02" PRId64 "s", seconds / 60, seconds % 60);
    else
        text_format(&text, "%" PRId64 "h%02" PRId64 "m", seconds / 3600, seconds / 60 % 60);
    text_end(&text);
    return out;
}
