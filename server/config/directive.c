/* Looks directives up in the table, checks them and stores their values. */
#include "config/directive.h"

#include "base/files.h"
#include "base/list.h"
#include "base/must.h"
#include "config/apply.h"
#include "config/value.h"
#include "eagerd.h"

#include <stdio.h>

static bool is_number(const struct directive *directive) {
    return directive->type >= VALUE_COUNT && directive->type <= VALUE_CHOICE;
}

static void *field_of(const struct directive *directive, void *settings) {
    return (char *)settings + directive->offset;
}

static const char *closing_bracket(const char *name) {
    return name[0] == '<' ? ">" : "";
}

static bool is_stored(const struct directive *directive) {
    return directive->type != VALUE_CUSTOM && directive->type != VALUE_FOR_READER;
}

/* The context whose struct holds the value. */
static unsigned home_of(const struct directive *directive) {
    return directive->contexts & IN_HOST ? IN_HOST : directive->contexts;
}

static bool is_unset(const struct directive *directive, const void *field) {
    return is_number(directive) ? *(const int64_t *)field == UNSET
                                : !((const struct word *)field)->text;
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
    const char *joint = contexts & IN_SERVER ? ", and inside " : "inside ";
    text_string(&text, contexts & IN_SERVER ? "at the top level" : "");
    for (size_t i = 0; i < array_length(sections); i++) {
        if (contexts & sections[i].context) {
            text_format(&text, "%s<%s>", joint, sections[i].name);
            joint = " or ";
        }
    }
    text_end(&text);
    return phrase;
}

static struct phrase places_of(const struct directive *directive) {
    return context_name(directive->contexts | (directive->is_for_alarms ? IN_SERVER : 0));
}

const struct directive *directive_find(const char *name, unsigned contexts) {
    for (size_t i = 0; i < directive_count; i++)
        if ((directives[i].contexts & contexts) && eg_strcasecmp(directives[i].name, name) == 0)
            return &directives[i];
    return NULL;
}

/* The likeliest reason for a word too many. */
static const char *surplus(const struct directive *directive, const struct node *node) {
    if (strcmp(node->words[0], "~") == 0)
        return "takes no regular expression";
    if (strncmp(node->words[node->word_count - 1], "env=", 4) == 0 ||
        strncmp(node->words[node->word_count - 1], "expr=", 5) == 0)
        return "takes no condition";
    if (directive->type == VALUE_SIZE || directive->type == VALUE_DURATION)
        return "has too many arguments (no space goes before a unit)";
    if (is_number(directive))
        return "has too many arguments";
    return "has too many arguments (a value with spaces needs quotes)";
}

bool directive_check_words(const struct directive *directive, const struct node *node,
                           struct diagnostics *diag) {
    size_t least = 1 + directive->extra_words, most = least + directive->optional_words;
    const char *problem = NULL;
    if (node->word_count < least)
        problem = "lacks an argument";
    else if (node->word_count > 1 && strcmp(node->words[0], "=") == 0)
        problem = "takes no = before its value";
    else if (node->word_count > most)
        problem = surplus(directive, node);
    else if (!node->words[0][0] || !node->words[least - 1][0])
        problem = "has an empty argument";
    if (!problem)
        return true;
    const char *bracket = closing_bracket(directive->name);
    return diag_add(diag, node->pos, "%s%s %s; write: %s %s%s", directive->name, bracket,
                      problem, directive->name, directive->syntax, bracket);
}

/* Stores the node's value in `settings`, the struct of the directive's context. */
static void apply(struct builder *builder, const struct directive *directive,
                  const struct node *node, void *settings) {
    if (!directive_check_words(directive, node, builder->diag))
        return;
    const char *word = node->words[0];
    if (directive->type == VALUE_CUSTOM) {
        directive->apply(builder, node);
    } else if (is_number(directive)) {
        value_read(directive, word, field_of(directive, settings), node->pos, builder->diag);
    } else {
        if (directive->type == VALUE_PATH)
            word = path_resolve(&builder->config->arena, builder->config->document->root, word);
        *(struct word *)field_of(directive, settings) = (struct word){word, node->pos};
    }
}

void directives_clear(enum context context, void *settings) {
    for (size_t i = 0; i < directive_count; i++)
        if (home_of(&directives[i]) == context && is_number(&directives[i]))
            *(int64_t *)field_of(&directives[i], settings) = UNSET;
}

void directives_fill(struct builder *builder, enum context context, void *settings) {
    for (size_t i = 0; i < directive_count; i++) {
        const struct directive *directive = &directives[i];
        const char *fallback = directive->fallback;
        if (home_of(directive) != context || !is_stored(directive) || !fallback)
            continue;
        if (is_unset(directive, field_of(directive, settings)))
            apply(builder, directive, &(struct node){.words = &fallback, .word_count = 1},
                  settings);
    }
}

void directives_inherit(struct host_config *host, const struct host_config *main) {
    for (const struct directive *row = directives; row < directives + directive_count; row++)
        if (home_of(row) == IN_HOST && is_stored(row) && is_unset(row, field_of(row, host)))
            memcpy(field_of(row, host), (const char *)main + row->offset,
                   is_number(row) ? sizeof(int64_t) : sizeof(struct word));
}

bool directive_check_context(const struct directive *directive, const struct node *node,
                             enum context context, struct diagnostics *diag) {
    bool is_for_all_hosts =
        context == IN_HOST && directive->contexts == IN_SERVER && directive->name[0] != '<';
    return (directive->contexts & context) ||
           diag_add(diag, node->pos, "%s%s is not allowed %s; it belongs %s%s",
                      directive->name, closing_bracket(directive->name), context_name(context).text,
                      places_of(directive).text,
                      is_for_all_hosts ? ", where it holds for all hosts" : "");
}

static void defer(struct builder *builder, const struct node *node, enum context context) {
    struct config *config = builder->config;
    if (context == IN_EXECUTOR && directive_bundled_owner(node->name)) {
        diag_add(builder->diag, node->pos, "%s is not allowed inside <Executor>", node->name);
        return;
    }
    if (node->name[0] == '<' || context == IN_EXECUTOR || !builder->loads_modules) {
        directive_report_unknown(node, (struct nearest){0}, builder->diag);
        return;
    }
    struct location_config *section = builder->section;
    indexes_add(config, section ? &section->written.deferred : &builder->host->deferred,
                config->deferred_count);
    struct deferred *deferred = CONFIG_ADD(config, deferred, deferred_count);
    deferred->node = node;
    deferred->host = builder->host;
    deferred->path = section ? section->path.text : NULL;
}

void directives_apply_all(struct builder *builder, const struct node *first, enum context context,
                          void *settings) {
    for (const struct node *node = first; node; node = node->next) {
        const struct directive *directive = directive_find(node->name, context);
        if (directive)
            apply(builder, directive, node,
                  home_of(directive) == IN_HOST ? builder->host : settings);
        else if (!(directive = directive_find(node->name, IN_ANY)))
            defer(builder, node, context);
        else if (directive->is_for_alarms && context == IN_SERVER)
            apply(builder, directive, node, &builder->config->alarm_defaults);
        else
            directive_check_context(directive, node, context, builder->diag);
    }
}

void directive_print(const struct directive *directive) {
    printf("%s %s%s\n\t%s\n\tAllowed %s\n", directive->name, directive->syntax,
           closing_bracket(directive->name), directive->help, places_of(directive).text);
    if (directive->fallback || directive->derived)
        printf("\tDefault: %s\n", directive->fallback ? directive->fallback : directive->derived);
    if (!is_number(directive) || directive->type == VALUE_CHOICE)
        return;
    char memory[64];
    struct text range = TEXT_IN(memory);
    value_print_range(&range, directive);
    printf("\tRange: %s\n", text_end(&range));
}

void directives_print(void) {
    for (size_t i = 0; i < directive_count; i++)
        directive_print(&directives[i]);
}
