/* Parses and prints numbers with units, and checks ranges and choices. */
#include "config/schema/value.h"

#include "base/chars.h"
#include "base/nearest.h"

#include <stdlib.h>

struct unit {
    const char *suffix;
    int64_t factor;
};

/* Each list has the largest first, and ends with a NULL suffix. */
static const struct unit UNITS[][6] = {
    [VALUE_COUNT] = {{"", 1}},
    [VALUE_SIZE] = {{"G", 1 << 30}, {"M", 1 << 20}, {"K", 1 << 10}, {"", 1}},
    [VALUE_DURATION] = {{"h", 3600000}, {"m", 60000}, {"s", 1000}, {"", 1000}, {"ms", 1}},
    [VALUE_CHOICE] = {{"", 1}},
};

bool value_parse(enum value_type type, const char *word, int64_t *value) {
    if (!is_digit(word[0]))
        return false;
    char *suffix;
    int64_t number = strtoll(word, &suffix, 10);
    for (const struct unit *unit = UNITS[type]; unit->suffix; unit++) {
        if (eg_strcasecmp(suffix, unit->suffix) != 0)
            continue;
        if (__builtin_mul_overflow(number, unit->factor, value))
            *value = INT64_MAX;
        return true;
    }
    return false;
}

void value_print(struct text *text, enum value_type type, int64_t value) {
    const struct unit *unit = UNITS[type];
    text_string(text, value < 0 ? "-" : "");
    value = llabs(value);
    while (value % unit->factor != 0)
        unit++;
    text_number(text, (uint64_t)(value / unit->factor));
    if (value != 0)
        text_string(text, unit->suffix);
}

void value_print_range(struct text *text, const struct directive *directive) {
    value_print(text, directive->type, directive->min);
    text_string(text, " to ");
    value_print(text, directive->type, directive->max);
}

static bool read_choice(const struct directive *directive, const char *word, int64_t *value,
                        struct source_pos pos, struct diagnostics *diag) {
    struct nearest nearest = {.wanted = word};
    for (int64_t i = 0; directive->choices[i]; i++) {
        if (eg_strcasecmp(word, directive->choices[i]) == 0) {
            *value = i;
            return true;
        }
        nearest_offer(&nearest, directive->choices[i]);
    }
    /* Suggest a choice only for a typo: the choice nearest to "yes" would be "Off". */
    return diag_add(diag, pos, "%s takes %s, not \"%s\"%s", directive->name, directive->syntax,
                    word, nearest.distance <= 1 ? nearest_hint(&nearest) : "");
}

bool value_read(const struct directive *directive, const char *word, int64_t *value,
                struct source_pos pos, struct diagnostics *diag) {
    static const char *const expected[] = {
        [VALUE_COUNT] = "a whole number without a sign",
        [VALUE_SIZE] = "a size, a whole number with K, M, G or no unit",
        [VALUE_DURATION] = "a duration, a whole number with ms, s, m, h or no unit for seconds",
    };
    if (directive->type == VALUE_CHOICE)
        return read_choice(directive, word, value, pos, diag);

    int64_t number = 0;
    bool is_off = directive->may_be_off && eg_strcasecmp(word, "off") == 0;
    bool negative = directive->min < 0 && word[0] == '-';
    if (!is_off && !value_parse(directive->type, word + negative, &number))
        return diag_add(diag, pos, "%s needs %s%s, not \"%s\"", directive->name,
                        directive->may_be_off ? "off or " : "",
                        directive->min < 0 ? "a whole number" : expected[directive->type], word);
    number = negative ? -number : number;
    if (number >= directive->min && number <= directive->max) {
        *value = number;
        return true;
    }
    char memory[64];
    struct text range = TEXT_IN(memory);
    value_print_range(&range, directive);
    return diag_add(diag, pos, "%s must be from %s, not %s", directive->name, text_end(&range),
                    word);
}
