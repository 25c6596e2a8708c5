/* struct directive: the table row that defines a directive. Rows drive parsing, defaults, merging,
 * error messages and `eagerd -L`. A table of rows ends with {0}. */
#pragma once

#include "config/schema/node.h"

#include <stddef.h>
#include <stdint.h>

/* Declared here for the features' headers; defined in config.h and features/builder.h. */
struct builder;
struct config;
struct host_config;
struct location_config;
struct merge;

/* A list of indexes into one of the config's arrays. Pointers would not do, because the arrays move
 * as they grow. */
struct indexes {
    size_t *items;
    size_t count;
};

/* The value of a number that the config does not set. */
#define UNSET INT64_MIN

/* Where a directive may appear. */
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
    const char *name; /* a section's name starts with '<' */
    const char *syntax;
    unsigned contexts;
    size_t extra_words, optional_words; /* arguments beyond the first: required, and optional */
    enum value_type type;
    size_t offset; /* of the value in the feature's struct; see directive_scope */
    int64_t min, max;
    bool may_be_off;    /* "off" is 0 */
    bool needs_reload;  /* an executor setting that cannot be changed live */
    bool is_for_alarms; /* also allowed at the top level, as a default for all executors */
    const char *const *choices;
    void (*apply)(struct builder *builder, const struct node *node);
    const char *fallback; /* the default, as a user would write it */
    const char *derived;  /* or a description of a computed default, for -L */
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

/* The scope that stores the row's value: the innermost of its contexts. So a directive that is
 * allowed both at the top level and in <Location> is stored for each location. */
enum context directive_scope(const struct directive *row);

/* Each returns false after adding an error to `diag`. */
bool directive_check_words(const struct directive *row, const struct node *node,
                           struct diagnostics *diag);
bool directive_check_context(const struct directive *row, const struct node *node,
                             enum context context, struct diagnostics *diag);

/* Parses `word` into the row's field of `values`, or adds an error to `diag`. */
void directive_store(const struct directive *row, struct word word, void *values,
                     struct diagnostics *diag);
bool directive_is_set(const struct directive *row, const void *values);

/* Prints the row for `eagerd -L`. */
void directive_print(const struct directive *row);

/* ---- A table of rows ---- */

/* Finds a row by name, ignoring case. NULL if there is none. */
const struct directive *rows_find(const struct directive *rows, const char *name);

/* The next two functions act on the rows whose value is stored in `scope`. `values` is the
 * feature's struct for that scope. rows_unset sets each number to UNSET. */
void rows_unset(const struct directive *rows, enum context scope, void *values);
/* Takes each value from `inner` if it is set there, else from `outer`. `values` may be either. */
void rows_merge(const struct directive *rows, enum context scope, void *values, const void *outer,
                const void *inner);
