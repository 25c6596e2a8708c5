/* The table that defines each directive. It drives parsing, defaults, errors and `eagerd -L`. */
#pragma once

#include "base/nearest.h"
#include "config/config.h"

enum context {
    IN_SERVER = 1,
    IN_EXECUTOR = 2,
    IN_LOCATION = 4,
    IN_HOST = 8, /* directly inside <VirtualHost> */
    IN_ANY = IN_SERVER | IN_HOST | IN_EXECUTOR | IN_LOCATION,
};

enum value_type {
    VALUE_CUSTOM,     /* `apply` does all */
    VALUE_FOR_READER, /* obeyed while the files are read */
    /* Stored as an int64_t: */
    VALUE_COUNT,
    VALUE_SIZE,     /* bytes */
    VALUE_DURATION, /* milliseconds */
    VALUE_CHOICE,   /* the index into `choices` */
    /* Stored as a struct word: */
    VALUE_WORD,
    VALUE_PATH, /* made absolute */
};

struct builder {
    struct config *config;
    struct diagnostics *diag;
    bool loads_modules;               /* so an unknown directive may be one of theirs */
    struct executor_config *executor; /* whose section is being read */
    struct host_config *host;         /* whose lines are being read; at the top level, hosts[0] */
    struct location_config *section;  /* the <Location> that is being read, or NULL */
    void *labels, *log_files;         /* for number_for */
};

struct directive {
    const char *name; /* a section's starts with '<' */
    const char *syntax;
    unsigned contexts;
    size_t optional_words, extra_words; /* beside the one that each needs: at most, at least */
    enum value_type type;
    /* In struct config, executor_settings or location_config, by context. If the contexts include
     * IN_HOST it is in host_config, and the top level's value is the main server's. */
    size_t offset;
    int64_t min, max;
    bool may_be_off;    /* "off" is 0 */
    bool needs_reload;  /* an executor's setting that cannot be changed live */
    bool is_for_alarms; /* one that the supervisor obeys; at the top level it is every executor's */
    const char *const *choices;
    void (*apply)(struct builder *builder, const struct node *node);
    const char *fallback; /* the default, as a user would write it */
    const char *derived;  /* or, in words, how it is worked out */
    const char *help;
};

extern const struct directive directives[];
extern const size_t directive_count;

/* In any letter case; NULL if no row has that name in one of those contexts. */
const struct directive *directive_find(const char *name, unsigned contexts);
bool directive_check_words(const struct directive *directive, const struct node *node,
                           struct diagnostics *diag);

bool directive_check_context(const struct directive *directive, const struct node *node,
                             enum context context, struct diagnostics *diag);
/* The bundled module that has a directive of that name; or NULL. */
const char *directive_bundled_owner(const char *name);
/* `nearest` has been offered the modules' names. */
void directive_report_unknown(const struct node *node, struct nearest nearest,
                              struct diagnostics *diag);

/* Marks every number of that context UNSET. */
void directives_clear(enum context context, void *settings);
/* Gives each value of that context that is still unset the table's default, if it has one. */
void directives_fill(struct builder *builder, enum context context, void *settings);
/* Gives each of the host's values that is still unset the main server's. */
void directives_inherit(struct host_config *host, const struct host_config *main);

/* Applies the nodes, reporting those that belong elsewhere, and deferring or reporting the unknown.
 */
void directives_apply_all(struct builder *builder, const struct node *first, enum context context,
                          void *settings);

/* For -L. */
void directive_print(const struct directive *directive);
void directives_print(void);
