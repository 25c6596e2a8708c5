/* Parses a config centre's value with the line and word splitting of syntax/lines.c. It avoids
 * document.c, so a value cannot read a file or a variable. Errors quote only names and the values
 * of known settings, because a wrong key may hold passwords and errors are sent out as alarms. */
#include "config/build/centre_value.h"

#include "base/chars.h"
#include "base/must.h"
#include "config/build/features.h"
#include "config/schema/value.h"
#include "config/syntax/lines.h"

enum {
    MAX_ERRORS = 10
};

struct reader {
    struct centre_value *value;
    struct diagnostics *diag;
    struct source_pos pos;
    struct centre_section *open;     /* the <Executor> section being read, or NULL */
    struct centre_section discarded; /* takes the settings of an invalid section */
    struct source_pos opened;
};

const struct centre_section *centre_value_find(const struct centre_value *value, const char *name) {
    for (size_t i = 0; i < value->count; i++)
        if (eg_strcasecmp(value->sections[i].name.text, name) == 0)
            return &value->sections[i];
    return NULL;
}

static struct centre_section *section_named(struct reader *reader, const char *name) {
    struct centre_value *value = reader->value;
    const struct centre_section *known = centre_value_find(value, name);
    if (known)
        return &value->sections[known - value->sections];
    if (!executor_name_check((struct word){name, reader->pos}, "an executor's name", reader->diag))
        return &reader->discarded;
    if (value->count == MAX_EXECUTORS) {
        diag_add(reader->diag, reader->pos, "there are more than %d executors", MAX_EXECUTORS);
        return &reader->discarded;
    }
    struct centre_section *section = ARENA_ADD(&value->arena, value->sections, value->count);
    section->name = (struct word){must(arena_string(&value->arena, name)), reader->pos};
    settings_unset(&section->values);
    return section;
}

static bool is_a_name(const char *word) {
    return *word && !word[alphanumeric_length(word, "-_")] && !strpbrk(word, "0123456789");
}

static const struct directive *live_row(struct reader *reader, const char *name) {
    struct nearest nearest = {.wanted = name};
    const struct directive *row = setting_find_live(&nearest), *other = directive_find(name);
    if (!row && other)
        diag_add(reader->diag, reader->pos,
                 "%s cannot come from a config centre, which has only the settings of executors "
                 "that change live",
                 other->name);
    else if (!row && is_a_name(name))
        diag_add(reader->diag, reader->pos, "unknown setting \"%.64s\"%s", name,
                 nearest_hint(&nearest));
    else if (!row)
        diag_add(reader->diag, reader->pos,
                 "the line names no setting; write \"MaxThreads 32\" in a section, or "
                 "\"EXECUTOR.MaxThreads=32\" outside one");
    return row;
}

/* `node->name` is the name of the setting. */
static void take_setting(struct reader *reader, struct centre_section *section,
                         const struct node *node) {
    const struct directive *row = live_row(reader, node->name);
    struct diagnostics problem = {0};
    if (row && node->word_count != 1)
        diag_add(&problem, NOWHERE, "%s takes one value: %s", row->name, row->syntax);
    else if (row)
        value_read(row, node->words[0], setting_slot(&section->values, row), NOWHERE, &problem);
    if (problem.lines.data)
        diag_add(reader->diag, reader->pos, "executor \"%s\": %.*s", section->name.text,
                 (int)strcspn(problem.lines.data, "\n"), problem.lines.data);
    diag_free(&problem);
}

static bool split(struct reader *reader, const char *line, struct node *node) {
    *node = (struct node){.pos = reader->pos};
    return split_words(node, line, &reader->value->arena, reader->diag);
}

/* Reads EXECUTOR.Name=VALUE. The executor's name may have dots, but a name with '=' must use a
 * section. Otherwise two settings on one line would be taken for an unknown executor and
 * skipped. */
static void read_property(struct reader *reader, char *line) {
    char *equals = strchr(line, '='), *dot = equals ? memrchr(line, '.', equals - line) : NULL;
    struct node node;
    if (dot && dot > line && equals > dot + 1) {
        *dot = '\0';
        *equals = ' ';
        if (split(reader, dot + 1, &node))
            take_setting(reader, section_named(reader, line), &node);
        return;
    }
    line[strcspn(line, " \t=:")] = '\0';
    const struct directive *row = directive_find(line) ? live_row(reader, line) : NULL;
    if (row || !directive_find(line))
        diag_add(reader->diag, reader->pos,
                 "outside an <Executor> section, a line is EXECUTOR.Name=VALUE, as in "
                 "default.%s=%s",
                 row ? row->name : "MaxThreads", row ? "VALUE" : "32");
}

static void read_bracket(struct reader *reader, char *line) {
    char *last = line + strlen(line) - 1;
    bool closes = line[1] == '/', has_bracket = *last == '>';
    struct node node;
    if (has_bracket)
        *last = '\0';
    bool is_valid = has_bracket && split(reader, line, &node) && node.word_count == !closes &&
                    eg_strcasecmp(node.name + 1 + closes, "Executor") == 0;
    if (!is_valid)
        diag_add(reader->diag, reader->pos,
                 "the only section is <Executor NAME> ... </Executor>, with a line for each end");
    else if (closes && !reader->open)
        diag_add(reader->diag, reader->pos, "</Executor> closes nothing");
    else if (!closes && reader->open)
        diag_add(reader->diag, reader->pos, "the section of line %u is still open",
                 reader->opened.line);
    reader->opened = reader->pos;
    reader->open = closes     ? NULL
                   : is_valid ? section_named(reader, node.words[0])
                              : &reader->discarded;
}

static void read_line(struct reader *reader, char *line) {
    struct node node;
    if (strstr(line, "${"))
        diag_add(reader->diag, reader->pos, "a config centre's value can have no ${VAR}");
    else if (line[0] == '<')
        read_bracket(reader, line);
    else if (!reader->open)
        read_property(reader, line);
    else if (split(reader, line, &node))
        take_setting(reader, reader->open, &node);
}

bool centre_value_read(struct centre_value *value, const char *origin, const struct buffer *text,
                       struct diagnostics *diag) {
    struct reader reader = {.value = value, .diag = diag, .discarded.name.text = "?"};
    struct lines lines;
    *value = (struct centre_value){0};
    bool is_text = lines_open(&lines, must(arena_string(&value->arena, origin)), text, diag);
    for (char *line; is_text && diag->count < MAX_ERRORS && (line = lines_next(&lines, diag));) {
        reader.pos = lines.pos;
        if (line[0] != '!') /* properties files also start comments with '!' */
            read_line(&reader, line);
    }
    if (reader.open && diag->count == 0)
        diag_add(diag, reader.opened, "<Executor> is never closed; add </Executor>");
    lines_close(&lines);
    return diag->count == 0;
}

void centre_value_free(struct centre_value *value) {
    arena_release(&value->arena);
    *value = (struct centre_value){0};
}
