/* Prometheus's text format, version 0.0.4. Only integers are printed, since %f would follow a
 * locale that another module has set. */
#include "exposition.h"

#include "report.h"

#include <string.h>

/* A bucket ends at each power of two between these. The server rounds durations down, and its own
 * buckets end one below each power of two, so every count is exact. */
enum {
    FIRST_BOUND_US = 1 << 6,
    LAST_BOUND_US = 1 << 26,
};

/* One metric, while its series are written. */
struct family {
    FILE *out;
    const char *prefix;
    const struct metric *metric;
    bool is_announced;
    struct label {
        const char *name, *value;
    } labels[MOST_STEPS + 1]; /* the last is for "le", or an INFO's text */
    size_t label_count;
};

struct decimal {
    char text[32];
};

static struct decimal in_base_unit(long long value, enum unit unit) {
    struct decimal decimal;
    int decimals = (int)unit, sign = value < 0;
    int size = snprintf(decimal.text, sizeof decimal.text, "%0*lld", sign + decimals + 1, value);
    if (decimals > 0) {
        char *point = decimal.text + size - decimals;
        memmove(point + 1, point, (size_t)decimals + 1);
        *point = '.';
    }
    return decimal;
}

static void write_escaped(FILE *out, const char *text) {
    for (;;) {
        size_t plain = strcspn(text, "\\\"\n");
        fprintf(out, "%.*s", (int)plain, text);
        text += plain;
        if (!*text)
            return;
        fprintf(out, "\\%c", *text == '\n' ? 'n' : *text);
        text++;
    }
}

static void announce(struct family *family) {
    static const char *const types[] = {
        [GAUGE] = "gauge", [COUNTER] = "counter", [HISTOGRAM] = "histogram", [INFO] = "gauge"};
    const struct metric *metric = family->metric;
    fprintf(family->out, "# HELP %s%s %s\n", family->prefix, metric->name, metric->help);
    fprintf(family->out, "# TYPE %s%s %s\n", family->prefix, metric->name, types[metric->type]);
    family->is_announced = true;
}

static void write_sample(struct family *family, const char *suffix, long long value,
                         enum unit unit) {
    FILE *out = family->out;
    if (!family->is_announced)
        announce(family);
    fprintf(out, "%s%s%s", family->prefix, family->metric->name, suffix);
    for (size_t i = 0; i < family->label_count; i++) {
        fprintf(out, "%c%s=\"", i == 0 ? '{' : ',', family->labels[i].name);
        write_escaped(out, family->labels[i].value);
        fputc('"', out);
    }
    struct decimal decimal = in_base_unit(value, unit);
    fprintf(out, "%s %s\n", family->label_count > 0 ? "}" : "", decimal.text);
}

static void write_labelled(struct family *family, const char *suffix, struct label label,
                           long long value) {
    family->labels[family->label_count++] = label;
    write_sample(family, suffix, value, PLAIN);
    family->labels[--family->label_count] = (struct label){0};
}

static void write_histogram(struct family *family, json_t *histogram) {
    json_t *buckets = json_object_get(histogram, "buckets"), *bucket;
    long long count = report_number(histogram, "count"), below = 0;
    size_t next = 0;
    for (long long bound_us = FIRST_BOUND_US; bound_us <= LAST_BOUND_US; bound_us *= 2) {
        for (; (bucket = json_array_get(buckets, next)) && bucket_bound_us(bucket) < bound_us;
             next++)
            below += bucket_count(bucket);
        struct decimal bound = in_base_unit(bound_us, FROM_US);
        write_labelled(family, "_bucket", (struct label){"le", bound.text}, below);
    }
    write_labelled(family, "_bucket", (struct label){"le", "+Inf"}, count);
    write_sample(family, "_sum", report_number(histogram, "sum_us"), FROM_US);
    write_sample(family, "_count", count, PLAIN);
}

static long long number_of(const json_t *figure) {
    if (json_is_array(figure))
        return (long long)json_array_size(figure);
    return json_is_true(figure) ? 1 : json_integer_value(figure);
}

static void write_subject(struct family *family, json_t *subject) {
    const struct metric *metric = family->metric;
    json_t *figure = *metric->field ? report_at(subject, metric->field) : subject;
    if (!figure)
        return;
    if (metric->type == HISTOGRAM)
        write_histogram(family, figure);
    else if (metric->type == INFO)
        write_labelled(family, "",
                       (struct label){metric->field, report_text(subject, metric->field)}, 1);
    else
        write_sample(family, "", number_of(figure), metric->unit);
}

static bool ends_with(const char *text, const char *end) {
    size_t size = strlen(text), end_size = strlen(end);
    return size >= end_size && strcmp(text + size - end_size, end) == 0;
}

static void visit(struct family *family, json_t *object, const struct step *step) {
    if (!step->key) {
        write_subject(family, object);
    } else if (!step->label) {
        visit(family, report_at(object, step->key), step + 1);
    } else {
        const char *key;
        json_t *member;
        json_object_foreach (object, key, member) {
            if (!ends_with(key, step->key))
                continue;
            family->labels[family->label_count++] = (struct label){step->label, key};
            visit(family, member, step + 1);
            family->label_count--;
        }
    }
}

void exposition_write(FILE *out, json_t *report, const struct metric_group *group) {
    for (const struct metric *metric = group->metrics; metric->name; metric++) {
        struct family family = {.out = out, .prefix = group->prefix, .metric = metric};
        visit(&family, report, group->steps);
    }
}
