/* Restarts a failed watcher process at once, on the next address. It pauses only after every
 * address has failed. */
#include "supervisor/centres/centre.h"

#include "base/log.h"

enum {
    FIRST_PAUSE_MS = 250,
    MAX_PAUSE_MS = 5000,
    /* A centre that allows reading but not watching answers and then fails, each time. That must
     * back off too, so failures are forgotten only after this long. */
    STABLE_AFTER_MS = 5000,
    /* After this many failed watches in a row, reading the key no longer counts as being connected.
     */
    MAX_FAILED_WATCHES = 2,
    USUAL_EVERY_MS = 30000,
    MAX_EVERY_MS = 300000,
    SILENCE_MS = 120000, /* beyond `every` */
};

/* The index of the connection's address in the line; 0 if the line no longer has it. */
static size_t address_index(const struct centre *centre) {
    for (size_t i = 0; i < centre->line->address_count; i++) {
        json_t *address = json_text(centre->line->addresses[i]);
        bool is_it = json_equal(address, centre->connection.address);
        json_decref(address);
        if (is_it)
            return i;
    }
    return 0;
}

static void choose_address(struct centre *centre, size_t index) {
    struct connection_state *connection = &centre->connection;
    json_t *address = json_text(centre->line->addresses[index % centre->line->address_count]);
    connection->is_up &= json_equal(address, connection->address);
    json_decref(connection->address);
    connection->address = address;
}

void watcher_stop(struct centre *centre) {
    if (centre->connection.watcher)
        helper_free(centre->connection.watcher);
    centre->connection.watcher = NULL;
}

void watcher_restart(struct centre *centre) {
    watcher_stop(centre);
    choose_address(centre, address_index(centre));
    centre->connection.failures_in_a_row = 0;
    centre->connection.retry_at_ms = 0;
    memset(centre->connection.not_before_ms, 0, sizeof centre->connection.not_before_ms);
}

static int64_t every_ms(const struct snapshot *snapshot, const struct plugin_config *line) {
    int64_t usual = json_integer_at(snapshot_type_of(snapshot, line), "every_ms");
    if (line->every_ms)
        return line->every_ms;
    return usual > 0 ? earlier(usual, MAX_EVERY_MS) : USUAL_EVERY_MS;
}

/* Jittered between half and all of the backoff, so that many servers do not reconnect together. */
static int64_t pause_ms(unsigned rounds) {
    uint32_t chance = 0;
    int64_t most = earlier((int64_t)FIRST_PAUSE_MS << earlier(rounds - 1, 16), MAX_PAUSE_MS);
    uv_random(NULL, NULL, &chance, sizeof chance, 0, NULL);
    return most - chance % (most / 2);
}

/* A watcher process reports once when it has read the key, and again whenever a watch has ended
 * well. */
static void note_failed_watch(struct connection_state *connection) {
    int64_t age_ms = helper_age_ms(connection->watcher);
    if (helper_report_count(connection->watcher) != 1)
        return;
    if (connection->failed_watches++ == 0 || age_ms > connection->longest_failed_watch_ms)
        connection->longest_failed_watch_ms = age_ms;
}

/* A watch on a quiet key may not report for minutes, so it also counts as working once it has
 * clearly outlasted the watches that failed. */
static bool watch_works(const struct connection_state *connection) {
    int64_t reports = helper_report_count(connection->watcher);
    int64_t age_ms = helper_age_ms(connection->watcher);
    return reports > 1 || (reports == 1 && age_ms >= STABLE_AFTER_MS &&
                           age_ms >= 2 * connection->longest_failed_watch_ms);
}

static void note_failure(struct centre *centre, const struct helper_outcome *outcome) {
    struct connection_state *connection = &centre->connection;
    const char *address = json_string_value(connection->address);
    size_t count = centre->line->address_count;
    json_t *text = json_textf("%s: %s", address, outcome->answer);
    if (!json_equal(text, json_object_get(connection->logged, address))) {
        log_core(LEVEL_WARN, "centre %s has failed, and is tried again: %s", centre->layer.name,
                 json_string_value(text));
        json_object_del(connection->logged, "");
    }
    centre_note_error(centre, json_string_value(text));
    json_object_set_new(connection->logged, address, text);
    connection->is_up = false;
    connection->failures++;
    connection->not_before_ms[address_index(centre)] = clock_ms() + outcome->retry_after_ms;
    note_failed_watch(connection);
    if (++connection->failures_in_a_row % count == 0)
        connection->retry_at_ms = clock_ms() + pause_ms(connection->failures_in_a_row / count);
    choose_address(centre, address_index(centre) + 1);
}

static void take_value(struct centre *centre) {
    json_t *value = helper_take_value(centre->connection.watcher);
    if (!value)
        return;
    centre->is_due |= !json_equal(value, centre->received);
    json_decref(centre->received);
    centre->received = value;
}

static void note_health(struct centre *centre) {
    struct connection_state *connection = &centre->connection;
    if (watch_works(connection))
        connection->failed_watches = 0;
    if (!helper_report_count(connection->watcher) ||
        connection->failed_watches >= MAX_FAILED_WATCHES)
        return;
    if (!connection->is_up && !json_true_at(connection->logged, ""))
        log_core(LEVEL_NOTICE, "centre %s is connected to %s", centre->layer.name,
                 json_string_value(connection->address));
    json_object_set_new(connection->logged, "", json_true());
    connection->is_up = true;
    if (helper_age_ms(connection->watcher) >= STABLE_AFTER_MS) {
        connection->failures_in_a_row = 0;
        json_object_clear(connection->logged);
    }
}

/* Skips the addresses whose Retry-After has not passed. False if that is all of them. */
static bool choose_available_address(struct centre *centre) {
    size_t first = address_index(centre), count = centre->line->address_count;
    for (size_t i = first; i < first + count; i++) {
        if (clock_ms() >= centre->connection.not_before_ms[i % count]) {
            choose_address(centre, i);
            return true;
        }
    }
    return false;
}

void watcher_review(struct centre *centre, const struct helper_context *context) {
    struct connection_state *connection = &centre->connection;
    int64_t period_ms = every_ms(context->snapshot, centre->line);
    if (connection->watcher) {
        const struct helper_outcome *outcome =
            helper_review(connection->watcher, period_ms + SILENCE_MS);
        take_value(centre);
        note_health(centre);
        if (outcome) {
            note_failure(centre, outcome);
            watcher_stop(centre);
        }
    }
    if (!connection->watcher && clock_ms() >= connection->retry_at_ms &&
        choose_available_address(centre))
        connection->watcher =
            helper_start(context, centre->line,
                         json_pack("{s:I, s:I}", "address", (json_int_t)address_index(centre),
                                   "every_ms", (json_int_t)period_ms));
}
