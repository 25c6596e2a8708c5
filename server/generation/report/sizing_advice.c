/* Adds an eagerctl command to each piece of advice. The command names RuntimeDir, so that it
 * reaches this server from any folder and with any config. */
#include "generation/report/sizing_advice.h"

#include "base/text.h"

#include <limits.h>

/* Appends a space and the word, in quotes if a shell would read it as anything but one word. */
static void add_argument(struct text *line, const char *word) {
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
    if (*word && word[strspn(word, PLAIN)] == '\0') {
        text_format(line, " %s", word);
        return;
    }
    text_string(line, " '");
    for (; *word; word++) {
        if (*word == '\'')
            text_string(line, "'\\''");
        else
            text_bytes(line, word, 1);
    }
    text_string(line, "'");
}

static void add_change(struct text *line, const char *executor, const struct advice *advice) {
    add_argument(line, executor);
    text_format(line, " %s", advice->settings);
}

static void add_command(struct text *line, const struct advice *advice, const char *executor,
                        const char *runtime_dir) {
    /* Such a name needs "--" before it, and no option can follow that. */
    bool looks_like_option = !advice->needs_stacks && executor[0] == '-';
    text_string(line, advice->needs_stacks ? ": eagerctl stacks" : ": eagerctl set");
    if (!advice->needs_stacks && !looks_like_option)
        add_change(line, executor, advice);
    text_string(line, " -r");
    add_argument(line, runtime_dir);
    if (looks_like_option) {
        text_string(line, " --");
        add_change(line, executor, advice);
    }
}

json_t *sizing_advice_json(struct generation *generation, size_t index, bool stalled) {
    struct executor *executor = generation->site.executors[index];
    struct executor_settings settings = executor_settings(executor);
    struct advisor advisor = generation->monitor.advisors[index];
    struct advice advice[MAX_ADVICE];
    bool has_supervisor = generation->ask_overview != NULL; /* which eagerctl talks to */
    advisor.last.stats.stalled = stalled;
    size_t count = advisor_explain(&advisor, &settings, advice);
    json_t *sentences = json_array();
    for (size_t i = 0; i < count; i++) {
        char memory[2 * PATH_MAX];
        struct text line = TEXT_IN(memory);
        text_string(&line, advice[i].text);
        if (has_supervisor && (advice[i].needs_stacks || advice[i].settings[0]))
            add_command(&line, &advice[i], executor_name(executor),
                        generation->config->process.runtime_dir.text);
        json_array_append_new(sentences, json_text(text_end(&line)));
    }
    return sentences;
}
