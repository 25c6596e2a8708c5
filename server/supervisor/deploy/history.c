/* Two lists, so that a storm of alarms does not push out the deploy that caused it. */
#include "supervisor/deploy/history.h"

#include "supervisor/alarms/wording.h"
#include "base/clock.h"
#include "base/log.h"

enum {
    KEPT_DEPLOYS = 20,
    KEPT_NOTICES = 50,
};

static void keep(json_t *list, json_t *entry, size_t most) {
    json_array_insert_new(list, 0, entry);
    if (json_array_size(list) > most)
        json_array_remove(list, most);
}

void journal_note_deploy(struct supervisor *supervisor, const char *kind, unsigned generation,
                         const char *text) {
    json_t *entry = json_pack("{s:I, s:s, s:b, s:o}", "time_ms", (json_int_t)clock_date_ms(),
                              "kind", kind, "ok", generation != 0, "text", wording_bounded(text));
    if (generation)
        json_put_integer(entry, "generation", generation);
    keep(supervisor->deploys, entry, KEPT_DEPLOYS);
}

/* The details of a crash, a refusal or a change are in the log already. */
static void log_notice(const json_t *notice) {
    const char *kind = json_text_at(notice, "kind"), *text = json_text_at(notice, "text");
    bool repeats = strcmp(kind, "crash") == 0 || strcmp(kind, "reload") == 0 ||
                   strcmp(kind, "centre-value") == 0;
    char memory[2048];
    struct text line = TEXT_IN(memory);
    for (size_t size; *text && !(repeats && line.size); text += size + (text[size] != '\0')) {
        size = strcspn(text, "\n");
        text_format(&line, "%s%.*s", text[0] == ' ' ? "" : " ", (int)size, text);
    }
    if (strcmp(kind, "settings") != 0)
        log_core(strcmp(json_text_at(notice, "state"), "cleared") == 0 ? LEVEL_NOTICE : LEVEL_WARN,
                 "%s.%s", json_text_at(notice, "title"), text_end(&line));
}

void journal_note_alarm(struct supervisor *supervisor, json_t *notice) {
    keep(supervisor->notices, json_incref(notice), KEPT_NOTICES);
    log_notice(notice);
}
