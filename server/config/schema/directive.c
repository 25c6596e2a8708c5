/* Checks a line against its row, stores its value, and merges stored values. */
#include "config/schema/directive.h"

#include "base/list.h"
#include "config/schema/value.h"

#include <stdio.h>
#include <string.h>

const char *const flag_names[] = {"Off", "On", NULL};

enum context directive_scope(const struct directive *row) {
    return row->contexts & IN_LOCATION ? IN_LOCATION
           : row->contexts & IN_HOST   ? IN_HOST
                                       : (enum context)row->contexts;
}

const struct directive *rows_find(const struct directive *rows, const char *name) {
    while (rows->name && eg_strcasecmp(rows->name, name) != 0)
        rows++;
    return rows->name ? rows : NULL;
}

/* ---- Checks ---- */

static const char *closing_bracket(const char *name) {
    return name[0] == '<' ? ">" : "";
}

struct phrase {
    char text[96];
};

static struct phrase context_name(unsigned contexts) {
    static const struct {
        enum context context;
        const char *name;
    } sections[] = {{IN_HOST, "VirtualHost"}, {IN_EXECUTOR, "Executor"}, {IN_LOCATION, "Location"}};
    if (contexts == IN_ANY)
        return (struct phrase){"anywhere"};
    struct phrase phrase;
    struct text text = TEXT_IN(phrase.text);
    const char *separator = contexts & IN_SERVER ? ", and inside " : "inside ";
    text_string(&text, contexts & IN_SERVER ? "at the top level" : "");
    for (size_t i = 0; i < array_length(sections); i++) {
        if (contexts & sections[i].context) {
            text_format(&text, "%s<%s>", separator, sections[i].name);
            separator = " or ";
        }
    }
    text_end(&text);
    return phrase;
}

static unsigned allowed_contexts(const struct directive *row) {
    return row->contexts | (row->is_for_alarms ? IN_SERVER : 0);
}

/* Guesses why a line has too many arguments. */
static const char *explain_extra_words(const struct directive *row, const struct node *node) {
    if (strcmp(node->words[0], "~") == 0)
        return "takes no regular expression";
    if (strncmp(node->words[node->word_count - 1], "env=", 4) == 0 ||
        strncmp(node->words[node->word_count - 1], "expr=", 5) == 0)
        return "takes no condition";
    if (row->type == VALUE_SIZE || row->type == VALUE_DURATION)
        return "has too many arguments (no space goes before a unit)";
    if (directive_is_number(row))
        return "has too many arguments";
    return "has too many arguments (a value with spaces needs quotes)";
}

bool directive_check_words(const struct directive *row, const struct node *node,
                           struct diagnostics *diag) {
    size_t least = 1 + row->extra_words, most = least + row->optional_words;
    const char *problem = NULL;
    if (node->word_count < least)
        problem = "lacks an argument";
    else if (node->word_count > 1 && strcmp(node->words[0], "=") == 0)
        problem = "takes no = before its value";
    else if (node->word_count > most)
        problem = explain_extra_words(row, node);
    else if (!node->words[0][0] || !node->words[least - 1][0])
        problem = "has an empty argument";
    if (!problem)
        return true;
    const char *bracket = closing_bracket(row->name);
    return diag_add(diag, node->pos, "%s%s %s; write: %s %s%s", row->name, bracket, problem,
                    row->name, row->syntax, bracket);
}

bool directive_check_context(const struct directive *row, const struct node *node,
                             enum context context, struct diagnostics *diag) {
    bool is_for_all_hosts = context == IN_HOST && row->contexts == IN_SERVER && row->name[0] != '<';
    return (allowed_contexts(row) & context) ||
           diag_add(diag, node->pos, "%s%s is not allowed %s; it belongs %s%s", row->name,
                    closing_bracket(row->name), context_name(context).text,
                    context_name(allowed_contexts(row)).text,
                    is_for_all_hosts ? ", where it holds for all hosts" : "");
}

void directive_print(const struct directive *row) {
    printf("%s %s%s\n\t%s\n\tAllowed %s\n", row->name, row->syntax, closing_bracket(row->name),
           row->help, context_name(allowed_contexts(row)).text);
    if (row->fallback || row->derived)
        printf("\tDefault: %s\n", row->fallback ? row->fallback : row->derived);
    if (!directive_is_number(row) || row->type == VALUE_CHOICE)
        return;
    char memory[64];
    struct text range = TEXT_IN(memory);
    value_print_range(&range, row);
    printf("\tRange: %s\n", text_end(&range));
}

/* ---- Values ---- */

static void *field_of(const struct directive *row, const void *values) {
    return (char *)values + row->offset;
}

static bool is_stored_in(const struct directive *row, enum context scope) {
    return row->type != VALUE_CUSTOM && directive_scope(row) == scope;
}

bool directive_is_set(const struct directive *row, const void *values) {
    const void *field = field_of(row, values);
    return directive_is_number(row) ? *(const int64_t *)field != UNSET
                                    : ((const struct word *)field)->text != NULL;
}

void directive_store(const struct directive *row, struct word word, void *values,
                     struct diagnostics *diag) {
    if (directive_is_number(row))
        value_read(row, word.text, field_of(row, values), word.pos, diag);
    else
        *(struct word *)field_of(row, values) = word;
}

void rows_unset(const struct directive *rows, enum context scope, void *values) {
    for (const struct directive *row = rows; row->name; row++)
        if (is_stored_in(row, scope) && directive_is_number(row))
            *(int64_t *)field_of(row, values) = UNSET;
}

void rows_merge(const struct directive *rows, enum context scope, void *values, const void *outer,
                const void *inner) {
    for (const struct directive *row = rows; row->name; row++)
        if (is_stored_in(row, scope))
            memmove(field_of(row, values),
                    field_of(row, directive_is_set(row, inner) ? inner : outer),
                    directive_is_number(row) ? sizeof(int64_t) : sizeof(struct word));
}
