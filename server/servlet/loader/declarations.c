/* Reads the three kinds of table, and checks their rows. */
#include "servlet/loader/declarations.h"

#include "base/chars.h"
#include "config/build/features.h"
#include "config/schema/value.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

enum {
    MAX_WORDS = 64,
    CONTEXT_FLAGS = EG_SERVER_ONLY | EG_LOCATION_ONLY,
};

static const struct {
    size_t row_size; /* each kind of row starts with its name */
    unsigned flags;
    const char *flags_problem;
} KINDS[] = {
    [DECLARED_DIRECTIVE] = {sizeof(eg_directive), CONTEXT_FLAGS | EG_REQUIRED | EG_SECRET,
                            "its flags can be EG_REQUIRED, EG_SERVER_ONLY, EG_LOCATION_ONLY and "
                            "EG_SECRET; for lines that add up, write an eg_rule"},
    [DECLARED_RULE] = {sizeof(eg_rule), CONTEXT_FLAGS | EG_ADDS_UP,
                       "its flags can be EG_SERVER_ONLY, EG_LOCATION_ONLY and EG_ADDS_UP"},
    [DECLARED_OPTION] = {sizeof(eg_option), EG_REQUIRED | EG_SECRET,
                         "an option's flags can be EG_REQUIRED and EG_SECRET"},
};

/* ---- Reading a table ---- */

struct declarations module_directives(const struct eg_module *module) {
    return (struct declarations){DECLARED_DIRECTIVE,
                                 module->descriptor ? module->descriptor->directives : NULL};
}

struct declarations module_rules(const struct eg_module *module) {
    const eg_interceptor *interceptor = interceptor_of(module);
    return (struct declarations){DECLARED_RULE, interceptor ? interceptor->rules : NULL};
}

static const void *row_at(struct declarations table, size_t index) {
    return (const char *)table.rows + index * KINDS[table.kind].row_size;
}

static const char *name_at(struct declarations table, size_t index) {
    return table.rows ? *(const char *const *)row_at(table, index) : NULL;
}

/* Of the first row of that name, or else of the table's end. */
static size_t index_of(struct declarations table, const char *name) {
    size_t index = 0;
    while (name_at(table, index) && eg_strcasecmp(name_at(table, index), name) != 0)
        index++;
    return index;
}

static bool has_type(const eg_directive *directive) {
    return directive->type >= EG_TEXT && directive->type <= EG_FOLDER;
}

static struct declaration from_directive(const eg_directive *directive) {
    static const struct directive types[] = {
        [EG_TEXT] = {AS_WORD("TEXT")},
        [EG_PATH] = {AS_PATH("PATH")},
        [EG_NUMBER] = {AS_COUNT(0, 0)},
        [EG_SIZE] = {AS_SIZE(0, 0)},
        [EG_DURATION] = {AS_DURATION(0)},
        [EG_FLAG] = {AS_FLAG},
        [EG_WORDS] = {AS_WORD("WORD..."), .optional_words = MAX_WORDS - 1},
        [EG_FOLDER] = {AS_PATH("PATH")}};
    /* Not INT64_MAX, which marks an overflow. */
    int64_t most = directive->size == sizeof(int) ? INT_MAX : INT64_MAX - 1;
    bool is_unbounded = (directive->max == 0 && directive->min >= 0) || directive->max > most;
    struct directive row = types[has_type(directive) ? directive->type : EG_TEXT];
    row.min = directive->min > -most ? directive->min : -most;
    row.max = is_unbounded ? most : directive->max;
    row.fallback = directive->fallback;
    row.help = directive->help;
    return (struct declaration){row, directive->flags, .directive = directive};
}

static struct declaration from_rule(const eg_rule *rule) {
    int least = rule->min_words > 1 ? rule->min_words : 1;
    int most = rule->max_words > least ? rule->max_words : least;
    struct directive row = {.syntax = rule->syntax ? rule->syntax : "WORD",
                            .extra_words = (size_t)(least - 1),
                            .optional_words = (size_t)(most - least),
                            .help = rule->help};
    return (struct declaration){row, rule->flags, .rule = rule};
}

static struct declaration from_option(const eg_option *option) {
    return (struct declaration){.row = {AS_WORD("VALUE"), .help = option->help},
                                .flags = option->flags};
}

bool declaration_at(struct declarations table, size_t index, struct declaration *found) {
    if (!name_at(table, index))
        return false;
    *found = table.kind == DECLARED_DIRECTIVE ? from_directive(row_at(table, index))
             : table.kind == DECLARED_RULE    ? from_rule(row_at(table, index))
                                              : from_option(row_at(table, index));
    struct directive *row = &found->row;
    row->name = name_at(table, index);
    row->contexts = (found->flags & EG_LOCATION_ONLY ? 0 : IN_SERVER | IN_HOST) |
                    (found->flags & EG_SERVER_ONLY ? 0 : IN_LOCATION);
    row->syntax = found->flags & EG_SECRET ? "env:VARIABLE|file:PATH" : row->syntax;
    row->derived = found->flags & EG_REQUIRED ? "none; it is required" : NULL;
    row->help = row->help ? row->help : "";
    return true;
}

bool declaration_find(struct declarations table, const char *name, struct declaration *found) {
    return declaration_at(table, index_of(table, name), found);
}

void declarations_offer(struct declarations table, struct nearest *nearest) {
    for (size_t i = 0; name_at(table, i); i++)
        nearest_offer(nearest, name_at(table, i));
}

/* ---- Checking a table. Each function that returns text returns what is wrong, or NULL. ---- */

static const char *name_problem(struct declarations table, size_t index) {
    const char *name = name_at(table, index);
    if (table.kind == DECLARED_OPTION)
        return plugin_word_is_plain(name, strlen(name)) ? NULL : BAD_OPTION_NAME;
    size_t plain = alphanumeric_length(name, "");
    if (plain == 0 || name[plain])
        return "a name is letters and digits";
    if (directive_find(name))
        return "the server has one of that name";
    return index_of(table, name) < index ? "it is declared twice" : NULL;
}

static bool field_fits(const eg_directive *directive, bool is_number) {
    bool is_pointer = directive->type_class == __builtin_classify_type(directive->name);
    if (!is_number)
        return is_pointer && directive->size == sizeof(char *);
    return !is_pointer && directive->type_class != __builtin_classify_type(1.0) &&
           (directive->size == sizeof(int) || directive->size == sizeof(long long));
}

static const char *directive_problem(const struct declaration *declaration, size_t state_size) {
    const eg_directive *directive = declaration->directive;
    bool is_number = directive_is_number(&declaration->row);
    if (!has_type(directive))
        return "it has no type";
    if (!field_fits(directive, is_number))
        return is_number ? "its field must be an int or a long long"
                         : "its field must be a const char *";
    if (directive->offset > state_size || directive->size > state_size - directive->offset)
        return "its field is outside the struct; EG_MODULE needs .state_size = sizeof(that struct)";
    if ((directive->flags & EG_SECRET) && (directive->type != EG_TEXT || directive->fallback))
        return "EG_SECRET is for an EG_TEXT with no fallback";
    struct diagnostics ignored = {0};
    bool is_good =
        !is_number || !directive->fallback ||
        value_read(&declaration->row, directive->fallback, &(int64_t){0}, NOWHERE, &ignored);
    diag_free(&ignored);
    return is_good ? NULL : "its default is not a value that it allows";
}

const char *declaration_problem(const struct eg_module *module, struct declarations table,
                                size_t index) {
    struct declaration declaration;
    const char *problem = name_problem(table, index);
    if (problem || !declaration_at(table, index, &declaration))
        return problem;
    if (declaration.flags & ~KINDS[table.kind].flags)
        return KINDS[table.kind].flags_problem;
    if (declaration.row.contexts == 0)
        return "it is allowed nowhere";
    if (table.kind == DECLARED_RULE && !declaration.rule->apply)
        return "it has no apply function";
    return table.kind == DECLARED_DIRECTIVE
               ? directive_problem(&declaration, module->descriptor->state_size)
               : NULL;
}

/* Past the end of a table is whatever the linker put there, which seldom looks like a row. */
static bool looks_like_a_directive(const eg_directive *row) {
    return dladdr(row->name, &(Dl_info){0}) && row->size > 0 && row->size < 1 << 20;
}

static bool check_table(const struct eg_module *module, struct declarations table,
                        struct diagnostics *diag) {
    bool is_good = true, is_rule = table.kind == DECLARED_RULE;
    for (size_t i = 0; name_at(table, i) && (is_good || !is_rule); i++) {
        if (!is_rule && i > 0 && !looks_like_a_directive(row_at(table, i)))
            return diag_add(diag, module->config->pos,
                            "module \"%s\" has no directive after \"%s\": a row needs an "
                            "EG_FIELD, and the table must end with {0}",
                            module->descriptor->name, name_at(table, i - 1));
        const char *problem = declaration_problem(module, table, i);
        if (problem)
            is_good = diag_add(diag, module->config->pos, "module \"%s\" has a bad %s \"%s\": %s",
                               module->descriptor->name, is_rule ? "rule" : "directive",
                               name_at(table, i), problem);
    }
    return is_good;
}

bool declarations_check(const struct eg_module *module, struct diagnostics *diag) {
    const eg_interceptor *interceptor = interceptor_of(module);
    const eg_encoder *encoder = interceptor ? interceptor->encoder : NULL;
    const char *name = module->descriptor->name;
    struct source_pos pos = module->config->pos;
    if (!check_table(module, module_directives(module), diag))
        return false;
    if (interceptor && !name_at(module_rules(module), 0))
        return diag_add(diag, pos, "the interceptor of module \"%s\" has no rules", name);
    if (encoder && !(encoder->begin && encoder->encode && encoder->end))
        return diag_add(diag, pos, "the encoder of module \"%s\" needs begin, encode and end",
                        name);
    return check_table(module, module_rules(module), diag);
}

/* ---- Using a table ---- */

bool declaration_check_line(const struct declaration *declaration, const struct module_line *line,
                            struct diagnostics *diag) {
    const struct directive *row = &declaration->row;
    const struct node *node = line->node;
    enum context outside = line->host->is_virtual ? IN_HOST : IN_SERVER;
    return directive_check_context(row, node, line->path ? IN_LOCATION : outside, diag) &&
           directive_check_words(row, node, diag) &&
           (!directive_is_number(row) ||
            value_read(row, node->words[0], &(int64_t){0}, node->pos, diag));
}

static void print_table(const struct eg_module *module, struct declarations table) {
    struct declaration each;
    for (size_t i = 0; declaration_at(table, i, &each); i++) {
        directive_print(&each.row);
        printf("\tModule: %s\n", module->descriptor->name);
    }
}

void declarations_print(const struct eg_module *module) {
    print_table(module, module_directives(module));
    print_table(module, module_rules(module));
}
