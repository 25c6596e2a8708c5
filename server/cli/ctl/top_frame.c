/* Prints one frame. The counters only grow, so an interval's figures are differences. */
#include "cli/ctl/top_frame.h"

#include "base/must.h"
#include "cli/ctl/show.h"
#include "cli/ctl/table.h"
#include "cli/ctl/totals.h"

#include <stdlib.h>

#define COLUMNS ">ACTIVE >WAITING >DONE/S >REFUSED/S >WAIT99 >RUN50 >RUN99"

/* An executor or a route, in both reports. */
struct row {
    const char *name, *executor;
    json_t *before, *now;
};

static int64_t growth(const struct row *row, const char *key) {
    return json_integer_at(row->now, key) - json_integer_at(row->before, key);
}

static void add_percentile(struct table *table, const struct row *row, const char *key,
                           int percent) {
    show_percentile(table, json_object_get(row->now, key), json_object_get(row->before, key),
                    percent);
}

static void add_rate(struct table *table, int64_t count, int64_t interval_ms) {
    if (interval_ms > 0)
        table_number(table, (count * 1000 + interval_ms / 2) / interval_ms);
    else
        table_text(table, "-");
}

static int64_t waiting(const struct row *row) {
    return json_integer_at(row->now, "queued") + json_integer_at(row->now, "offering");
}

static void add_columns(struct table *table, const struct row *row, int64_t interval_ms) {
    table_number(table, json_integer_at(row->now, "active"));
    table_number(table, waiting(row));
    add_rate(table, growth(row, "completed"), interval_ms);
    add_rate(table, growth(row, "rejected") + growth(row, "expired"), interval_ms);
    add_percentile(table, row, "queue_wait", 99);
    add_percentile(table, row, "run_time", 50);
    add_percentile(table, row, "run_time", 99);
}

/* Sorts by active plus waiting tasks, then by submitted tasks, the highest first. */
static int by_weight(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    int64_t order = json_integer_at(b->now, "active") + waiting(b) -
                    json_integer_at(a->now, "active") - waiting(a);
    if (order == 0)
        order = growth(b, "submitted") - growth(a, "submitted");
    return order ? (order > 0) - (order < 0) : strcmp(a->name, b->name);
}

static void print_executors(FILE *out, json_t *before, json_t *executors, int64_t interval_ms) {
    struct table table;
    struct row row;
    table_begin(&table, "EXECUTOR >THREADS " COLUMNS);
    json_object_foreach (executors, row.name, row.now) {
        row.before = json_object_get(before, row.name);
        table_text(&table, "%s", row.name);
        show_threads(&table, row.now);
        add_columns(&table, &row, interval_ms);
    }
    table_end(&table, out);
}

static void print_routes(FILE *out, json_t *before, json_t *executors, int64_t interval_ms) {
    struct arena arena = {0};
    struct row row, *rows = NULL;
    struct table table;
    size_t count = 0;
    json_t *executor;
    json_object_foreach (executors, row.executor, executor) {
        json_object_foreach (json_object_get(executor, "routes"), row.name, row.now) {
            row.before = json_object_get(
                json_object_get(json_object_get(before, row.executor), "routes"), row.name);
            rows = must(arena_grow(&arena, rows, count, sizeof row));
            rows[count++] = row;
        }
    }
    if (rows)
        qsort(rows, count, sizeof row, by_weight);
    table_begin(&table, COLUMNS " EXECUTOR ROUTE");
    for (size_t i = 0; i < count; i++) {
        add_columns(&table, &rows[i], interval_ms);
        table_text(&table, "%s", rows[i].executor);
        table_text(&table, "%s", rows[i].name);
    }
    table_end(&table, out);
    arena_release(&arena);
}

void top_print_frame(FILE *out, json_t *before, json_t *status) {
    show_summary(out, status);
    if (!json_object_get(status, "executors"))
        return;
    bool continues = json_object_get(before, "executors") &&
                     json_integer_at(before, "pid") == json_integer_at(status, "pid");
    json_t *executors = totals_of_executors(status),
           *earlier = continues ? totals_of_executors_before(before, status) : NULL;
    int64_t interval_ms =
        earlier ? json_integer_at(status, "uptime_ms") - json_integer_at(before, "uptime_ms") : 0;
    fputc('\n', out);
    print_executors(out, earlier, executors, interval_ms);
    show_warnings(out, executors);
    fputc('\n', out);
    print_routes(out, earlier, executors, interval_ms);
    json_decref(executors);
    json_decref(earlier);
}
