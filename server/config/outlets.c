/* The Collect, Notify and ConfigCentre directives, as far as they can be read without their
 * modules. */
#include "base/chars.h"
#include "base/files.h"
#include "base/must.h"
#include "config/apply.h"
#include "config/value.h"

enum {
    MAX_WORD_BYTES = 32,
    MAX_ADDRESS_BYTES = 256,
    MAX_KEY_BYTES = 1024,
    USUAL_PERIOD_MS = 10000,
    USUAL_TIMEOUT_MS = 10000,
};

/* clang-format off */
static const struct directive EVERY =
    {.name = "every", .type = VALUE_DURATION, .min = 100, .max = 86400000};
static const struct directive CENTRE_EVERY =
    {.name = "every", .type = VALUE_DURATION, .min = 1000, .max = 300000};
static const struct directive TIMEOUT =
    {.name = "timeout", .type = VALUE_DURATION, .min = 100, .max = 300000};
static const struct directive PER_MINUTE =
    {.name = "per-minute", .type = VALUE_COUNT, .min = 1, .max = 6000};
static const struct directive KINDS =
    {.name = "kinds", .type = VALUE_CHOICE, .choices = alarm_kind_names,
     .syntax = "liveness, capacity, reject, queue-timeout, run-timeout, stall, stuck, crash, "
               "reload, centre-value, centre-down or settings"};
/* clang-format on */

bool outlet_word_is_plain(const char *word, size_t size) {
    size_t plain = 0;
    while (plain < size && (is_alphanumeric(word[plain]) || is_one_of(word[plain], "-_")))
        plain++;
    return plain == size && size > 0 && size <= MAX_WORD_BYTES;
}

const struct outlet_option *outlet_find_option(const struct outlet *outlet, const char *name) {
    for (size_t i = 0; i < outlet->option_count; i++)
        if (eg_strcasecmp(outlet->options[i].name, name) == 0)
            return &outlet->options[i];
    return NULL;
}

/* ---- Options ---- */

/* People write name="value", though the syntax only knows "name=value". */
static const char *unquoted(struct arena *arena, const char *value) {
    size_t size = strlen(value);
    bool is_quoted = size > 1 && is_one_of(value[0], "\"'") && value[size - 1] == value[0];
    return is_quoted ? must(arena_copy(arena, value + 1, size - 2)) : value;
}

static void read_options(struct builder *builder, struct outlet *outlet, const struct node *node,
                         size_t first) {
    struct arena *arena = &builder->config->arena;
    outlet->options = must(arena_alloc(arena, node->word_count * sizeof *outlet->options));
    for (size_t i = first; i < node->word_count; i++) {
        const char *word = node->words[i];
        size_t size = strcspn(word, "=");
        if (!word[size] || !outlet_word_is_plain(word, size)) {
            report_add(builder->report, node->place,
                       "%s: argument %zu is not an OPTION=VALUE; a list has no blanks, and any "
                       "other value with blanks needs quotes around all of it, as in \"to=a b\"",
                       outlet->label, i + 1);
            continue;
        }
        const char *name = must(arena_copy(arena, word, size));
        const char *value = unquoted(arena, word + size + 1);
        if (outlet_find_option(outlet, name))
            report_add(builder->report, node->place, "%s: %s is given twice", outlet->label, name);
        else if (!*value)
            report_add(builder->report, node->place, "%s: %s has no value", outlet->label, name);
        else
            outlet->options[outlet->option_count++] =
                option_locate(arena, builder->config->document->root, name, value);
    }
}

/* The value of an option that the server obeys, or NULL. */
static const char *written(struct builder *builder, struct outlet *outlet, const char *name) {
    const struct outlet_option *option = outlet_find_option(outlet, name);
    if (option && option->origin != OPTION_WRITTEN)
        report_add(builder->report, outlet->place, "%s: %s takes no env: or file:", outlet->label,
                   name);
    return option && option->origin == OPTION_WRITTEN ? option->text : NULL;
}

/* The same, and the module does not get it. */
static const char *take(struct builder *builder, struct outlet *outlet, const char *name) {
    const char *value = written(builder, outlet, name);
    const struct outlet_option *option = outlet_find_option(outlet, name);
    if (option)
        outlet->options[option - outlet->options] = outlet->options[--outlet->option_count];
    return value;
}

static void take_number(struct builder *builder, struct outlet *outlet, const struct directive *row,
                        int64_t *number) {
    const char *value = take(builder, outlet, row->name);
    if (value)
        value_read(row, value, number, outlet->place, builder->report);
}

/* The parts between commas, ending with NULL. */
static const char **split_list(struct arena *arena, const char *value) {
    const char **parts = must(arena_zalloc(arena, (strlen(value) + 2) * sizeof *parts));
    char *rest = must(arena_string(arena, value));
    for (size_t i = 0; rest; i++)
        parts[i] = strsep(&rest, ",");
    return parts;
}

/* Or NULL. */
static const char **take_list(struct builder *builder, struct outlet *outlet, const char *name) {
    const char *value = take(builder, outlet, name);
    return value ? split_list(&builder->config->arena, value) : NULL;
}

/* ---- The lines ---- */

static bool may_add(struct builder *builder, const struct node *node, const char *directive,
                    size_t count, size_t leading_words) {
    if (count == MAX_OUTLETS)
        return report_add(builder->report, node->place, "there are more than %d %s lines",
                          MAX_OUTLETS, directive);
    for (size_t i = 0; i < leading_words; i++)
        if (!outlet_word_is_plain(node->words[i], strlen(node->words[i])))
            return report_add(builder->report, node->place,
                              "%s: a %s is up to %d letters, digits, '-' and '_'; write: %s %s",
                              directive, i + 1 < leading_words ? "name" : "type", MAX_WORD_BYTES,
                              directive, directive_find(directive, IN_SERVER)->syntax);
    return true;
}

void apply_collect(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    if (!may_add(builder, node, "Collect", config->collector_count, 1))
        return;
    struct outlet *outlet = CONFIG_ADD(config, collectors, collector_count);
    *outlet =
        (struct outlet){.kind = OUTLET_COLLECTOR,
                        .index = config->collector_count - 1,
                        .place = node->place,
                        .label = must(arena_format(&config->arena, "Collect %s", node->words[0])),
                        .type = node->words[0],
                        .every_ms = USUAL_PERIOD_MS};
    read_options(builder, outlet, node, 1);
    take_number(builder, outlet, &EVERY, &outlet->every_ms);
    const char *log = written(builder, outlet, "log");
    if (log)
        outlet->log_path = log_path(builder, log, node->place).text;
}

void apply_notify(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    if (!may_add(builder, node, "Notify", config->notifier_count, 2))
        return;
    for (size_t i = 0; i < config->notifier_count; i++) {
        const struct outlet *other = &config->notifiers[i];
        if (eg_strcasecmp(other->name, node->words[0]) == 0)
            report_add(builder->report, node->place, "there is already a %s, at %s:%u",
                       other->label, other->place.file, other->place.line);
    }
    struct outlet *outlet = CONFIG_ADD(config, notifiers, notifier_count);
    *outlet =
        (struct outlet){.kind = OUTLET_NOTIFIER,
                        .index = config->notifier_count - 1,
                        .place = node->place,
                        .label = must(arena_format(&config->arena, "Notify %s", node->words[0])),
                        .type = node->words[1],
                        .name = node->words[0],
                        .timeout_ms = USUAL_TIMEOUT_MS};
    read_options(builder, outlet, node, 2);
    take_number(builder, outlet, &TIMEOUT, &outlet->timeout_ms);
    take_number(builder, outlet, &PER_MINUTE, &outlet->per_minute);
    outlet->executors = take_list(builder, outlet, "executors");
    const char **kinds = take_list(builder, outlet, KINDS.name);
    outlet->kinds = kinds ? 0 : ~0U;
    for (int64_t kind; kinds && *kinds; kinds++)
        if (value_read(&KINDS, *kinds, &kind, node->place, builder->report))
            outlet->kinds |= 1U << kind;
}

/* An address is never repeated, since a password may have been put in it. */
static const char *place_problem(const struct outlet *outlet) {
    for (size_t i = 0; i < outlet->address_count; i++) {
        const char *address = outlet->addresses[i];
        if (!*address || strlen(address) > MAX_ADDRESS_BYTES)
            return "an address has 1 to 256 bytes, and several have commas but no blanks between";
        if (strchr(address, '@'))
            return "credentials go into options, not into the address";
        for (size_t j = 0; j < i; j++)
            if (strcmp(address, outlet->addresses[j]) == 0)
                return "an address is given twice";
    }
    if (outlet->address_count > MAX_CENTRE_ADDRESSES)
        return "there are more than 16 addresses";
    size_t size = 0;
    while (!is_control(outlet->key[size]))
        size++;
    if (size == 0 || outlet->key[size] || size > MAX_KEY_BYTES)
        return "the key has 1 to 1024 bytes, and no control character";
    size = strcspn(outlet->key, "=");
    return outlet->key[size] && outlet_word_is_plain(outlet->key, size)
               ? "the key is missing before the options"
               : NULL;
}

void apply_config_centre(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    if (!may_add(builder, node, "ConfigCentre", config->centre_count, 1))
        return;
    char *type = must(arena_string(&config->arena, node->words[0]));
    for (char *at = type; *at; at++)
        *at = to_lower(*at);
    for (size_t i = 0; i < config->centre_count; i++) {
        const struct outlet *other = &config->centres[i];
        if (strcmp(other->type, type) == 0)
            report_add(builder->report, node->place,
                       "there is already a %s, at %s:%u; several addresses go in one line, with "
                       "commas",
                       other->label, other->place.file, other->place.line);
    }
    struct outlet *outlet = CONFIG_ADD(config, centres, centre_count);
    *outlet = (struct outlet){.kind = OUTLET_CENTRE,
                              .index = config->centre_count - 1,
                              .place = node->place,
                              .label = must(arena_format(&config->arena, "ConfigCentre %s", type)),
                              .type = type,
                              .addresses = split_list(&config->arena, node->words[1]),
                              .key = node->words[2],
                              .timeout_ms = USUAL_TIMEOUT_MS};
    while (outlet->addresses[outlet->address_count] &&
           outlet->address_count <= MAX_CENTRE_ADDRESSES)
        outlet->address_count++;
    const char *problem = place_problem(outlet);
    if (problem) {
        report_add(builder->report, node->place, "%s: %s", outlet->label, problem);
        config->centre_count--; /* so that its provider does not report the same */
        return;
    }
    read_options(builder, outlet, node, 3);
    take_number(builder, outlet, &TIMEOUT, &outlet->timeout_ms);
    take_number(builder, outlet, &CENTRE_EVERY, &outlet->every_ms);
}

void finish_outlets(struct builder *builder) {
    struct config *config = builder->config;
    for (size_t i = 0; i < config->collector_count; i++) {
        struct outlet *outlet = &config->collectors[i];
        outlet->log = config->log_count;
        if (outlet->log_path)
            *(struct log_config *)CONFIG_ADD(config, logs, log_count) =
                (struct log_config){.path = {outlet->log_path, outlet->place}};
    }
    for (size_t i = 0; i < config->notifier_count; i++) {
        const struct outlet *outlet = &config->notifiers[i];
        for (const char **name = outlet->executors; name && *name; name++) {
            char memory[512];
            struct text problem = TEXT_IN(memory);
            if (!config_find_executor(config, *name, &(size_t){0}, &problem))
                report_add(builder->report, outlet->place, "%s: %s", outlet->label,
                           text_end(&problem));
        }
    }
}
