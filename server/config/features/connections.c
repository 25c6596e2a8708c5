/* Parses RequestReadTimeout, which has the syntax of httpd's mod_reqtimeout. */
#include "config/features/builder.h"
#include "config/schema/value.h"
#include "config/syntax/lines.h"

static bool parse_bounded(enum value_type type, const char *word, int64_t *value) {
    return value_parse(type, word, value) && *value <= INT32_MAX;
}

/* Reads TIME[-MAX][,MinRate=BYTES]. Returns what is wrong, or NULL. */
static const char *parse_stage(char *rest, struct read_timeout *stage) {
    char *maximum = strsep(&rest, ",");
    const char *initial = strsep(&maximum, "-");
    *stage = (struct read_timeout){0};
    if (!parse_bounded(VALUE_DURATION, initial, &stage->initial_ms) ||
        (maximum && !parse_bounded(VALUE_DURATION, maximum, &stage->max_ms)))
        return "a time is a whole number with ms, s, m, h or no unit, of at most 24 days";
    if (rest && (eg_strncasecmp(rest, "MinRate=", 8) != 0 ||
                 !parse_bounded(VALUE_SIZE, rest + 8, &stage->min_rate) || stage->min_rate == 0))
        return "after the comma comes MinRate=BYTES, from 1 and below 2G";
    if (maximum && !rest)
        return "a maximum needs a MinRate, which is what extends the time";
    if (maximum && stage->max_ms <= stage->initial_ms)
        return "the maximum must be above the first time";
    return NULL;
}

void apply_read_timeout(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    for (size_t i = 0; i < node->word_count; i++) {
        char *rest = must(arena_string(&config->arena, node->words[i]));
        const char *stage = strsep(&rest, "=");
        const char *problem = "it must start with handshake=, header= or body=";
        if (rest && eg_strcasecmp(stage, "header") == 0)
            problem = parse_stage(rest, &config->connections.head_timeout);
        else if (rest && eg_strcasecmp(stage, "body") == 0)
            problem = parse_stage(rest, &config->connections.body_timeout);
        else if (rest && eg_strcasecmp(stage, "handshake") == 0)
            problem = strpbrk(rest, "-,")
                          ? "a handshake has one time, with no maximum or MinRate"
                          : parse_stage(rest, &config->connections.handshake_timeout);
        if (problem)
            diag_add(builder->diag, node->pos, "RequestReadTimeout %s: %s", node->words[i],
                     problem);
    }
}

/* Applies the default first, since a RequestReadTimeout line replaces only the stages it names. */
void begin_connections(struct builder *builder) {
    struct node line = {0};
    split_words(&line, "RequestReadTimeout " DEFAULT_READ_TIMEOUT, &builder->config->arena,
                builder->diag);
    apply_read_timeout(builder, &line);
}
