/* A config centre's value, which is the input. It reaches the supervisor unchanged. If it is
 * accepted, each setting is in its range, and it means the same when it is written out again. */
#include "fuzz.h"

#include "base/must.h"
#include "config/build/centre_value.h"
#include "ipc/centre_message.h"

#include <stdlib.h>

static struct document document;
static struct config config;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    read_own_config(&document, &config, "");
    return 0;
}

static struct buffer pass_on(const struct buffer *sent) {
    const char *bytes = sent->data ? sent->data : "";
    struct buffer arrived = {0};
    json_t *offer = must(centre_message_make(bytes, sent->size, bytes));
    char *line = must(json_dumps(offer, JSON_COMPACT));
    json_t *read = json_loads(line, 0, NULL);
    REQUIRE(read && !strchr(line, '\n') && centre_messages_are_alike(offer, read));
    centre_message_unpack(read, &arrived);
    REQUIRE(are_alike(sent, &arrived));
    json_decref(offer);
    json_decref(read);
    free(line);
    return arrived;
}

static void write_section(struct buffer *text, const struct centre_section *section) {
    const struct directive *row;
    append_text(text, "<Executor \"");
    for (const char *at = section->name.text; *at; at++) {
        append_text(text, *at == '"' || *at == '\\' ? "\\" : "");
        append(text, at, 1);
    }
    append_text(text, "\">\n");
    for (size_t i = 0; (row = setting_row(i)); i++) {
        int64_t value = row->needs_reload ? UNSET : setting_value(&section->values, row);
        if (value == UNSET)
            continue;
        REQUIRE(row->type == VALUE_CHOICE || (value >= row->min && value <= row->max));
        append_text(text, row->name);
        append_text(text, " ");
        append_text(text, setting_text(&section->values, row).text);
        append_text(text, "\n");
    }
    append_text(text, "</Executor>\n");
}

static void check_section(const struct centre_section *section) {
    struct buffer text = {0};
    struct centre_value again;
    struct diagnostics diag = {0};
    const struct directive *row;
    write_section(&text, section);
    REQUIRE(centre_value_read(&again, "again", &text, &diag) && again.count == 1);
    REQUIRE(strcmp(again.sections[0].name.text, section->name.text) == 0);
    for (size_t i = 0; (row = setting_row(i)); i++)
        REQUIRE(row->needs_reload || setting_value(&again.sections[0].values, row) ==
                                         setting_value(&section->values, row));
    centre_value_free(&again);
    buffer_free(&text);

    struct resolved_settings merged;
    struct settings_layer layer = {"centre", section->values};
    if (settings_resolve(&merged, &config.executors[0], &layer, 1, &diag))
        REQUIRE(merged.values.min_spare_threads <= merged.values.max_threads &&
                merged.values.reserved_threads <= merged.values.max_threads);
    diag_free(&diag);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buffer sent = {0};
    append(&sent, data, size);
    struct buffer text = pass_on(&sent);
    struct centre_value value;
    struct diagnostics diag = {0};
    bool is_accepted = centre_value_read(&value, "centre", &text, &diag);
    for (size_t i = 0; is_accepted && i < value.count; i++)
        check_section(&value.sections[i]);
    centre_value_free(&value);
    diag_free(&diag);
    buffer_free(&text);
    buffer_free(&sent);
    return 0;
}
