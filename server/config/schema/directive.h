/* The row that defines a directive. It drives parsing, defaults, merging, errors and `eagerd -L`.
 * A table of rows ends with {0}. */
#pragma once

#include "config/schema/node.h"

#include <stddef.h>
#include <stdint.h>

/* The features' headers name these, and config.h and features/builder.h define them. */
struct builder;
struct config;
struct host_config;
struct location_config;
struct merge;

/* Marks a number that the config does not give. */
#define UNSET INT64_MIN

/* Where a directive may stand. */
enum context {
    IN_SERVER = 1, /* at the top level */
    IN_EXECUTOR = 2,
    IN_LOCATION = 4,
    IN_HOST = 8, /* directly inside <VirtualHost> */
    IN_ANY = IN_SERVER | IN_HOST | IN_EXECUTOR | IN_LOCATION,
};

enum value_type {
    VALUE_CUSTOM, /* the row's `apply` parses and stores it */
    /* Stored as an int64_t: */
    VALUE_COUNT,
    VALUE_SIZE,     /* bytes */
    VALUE_DURATION, /* milliseconds */
    VALUE_CHOICE,   /* the index into `choices` */
    /* Stored as a struct word: */
    VALUE_WORD,
    VALUE_PATH, /* made absolute */
};

struct directive {
    const char *name; /* a section's starts with '<' */
    const char *syntax;
    unsigned contexts;
    size_t extra_words, optional_words; /* it takes 1 + extra_words, and up to this many more */
    enum value_type type;
    size_t offset; /* of the value, in the feature's struct for directive_scope() */
    int64_t min, max;
    bool may_be_off;    /* "off" is 0 */
    bool needs_reload;  /* an executor's setting that cannot be changed live */
    bool is_for_alarms; /* an executor's setting that may also stand at the top level, for all */
    const char *const *choices;
    void (*apply)(struct builder *builder, const struct node *node);
    const char *fallback; /* the default, as a user would write it */
    const char *derived;  /* or, in words, how the default is worked out */
    const char *help;
};

/* ---- For writing rows ---- */

#define YEAR_MS (INT64_C(8760) * 3600000)
#define TERABYTE (INT64_C(1) << 40)

#define STORED_IN(tag, field) .offset = offsetof(struct tag, field)
#define AS_COUNT(least, most) .type = VALUE_COUNT, .syntax = "NUMBER", .min = (least), .max = (most)
#define AS_SIZE(least, most) .type = VALUE_SIZE, .syntax = "SIZE", .min = (least), .max = (most)
#define AS_DURATION(least)                                                                         \
    .type = VALUE_DURATION, .syntax = "DURATION", .min = (least), .max = YEAR_MS
#define AS_DURATION_OR_OFF                                                                         \
    .type = VALUE_DURATION, .syntax = "DURATION|off", .max = YEAR_MS, .may_be_off = true
#define AS_CHOICE(names, written) .type = VALUE_CHOICE, .choices = (names), .syntax = (written)
#define AS_FLAG AS_CHOICE(flag_names, "On|Off")
#define AS_WORD(written) .type = VALUE_WORD, .syntax = (written)
#define AS_PATH(written) .type = VALUE_PATH, .syntax = (written)

extern const char *const flag_names[];

/* ---- One row ---- */

static inline bool directive_is_number(const struct directive *row) {
    return row->type >= VALUE_COUNT && row->type <= VALUE_CHOICE;
}

/* The scope that stores the row's value: the innermost of its contexts. So a directive that may
 * stand at the top level and in <Location> is stored for each location. */
enum context directive_scope(const struct directive *row);

/* Each reports what is wrong, and returns whether all is well. */
bool directive_check_words(const struct directive *row, const struct node *node,
                           struct diagnostics *diag);
bool directive_check_context(const struct directive *row, const struct node *node,
                             enum context context, struct diagnostics *diag);

/* Parses `word` into the row's field of `values`, or reports why not. */
void directive_store(const struct directive *row, struct word word, void *values,
                     struct diagnostics *diag);
bool directive_is_set(const struct directive *row, const void *values);

/* For -L. */
void directive_print(const struct directive *row);

/* ---- A table of rows ---- */

/* In any letter case; or NULL. */
const struct directive *rows_find(const struct directive *rows, const char *name);

/* These act on the rows that store a value in that scope. `values` is their struct. */
void rows_unset(const struct directive *rows, enum context scope, void *values);
/* Copies each value that is set in `inner`. */
void rows_overlay(const struct directive *rows, enum context scope, void *values,
                  const void *inner);
/* Copies each value that is unset in `values`. */
void rows_inherit(const struct directive *rows, enum context scope, void *values,
                  const void *outer);
