/* Requests' names, and the claim that lets a request run once at most. */
#include "base/clock.h"
#include "channel_pair.h"
#include "suite.h"

#include <pthread.h>

static struct request_table table;

static void end_test(void) {
    request_table_free(&table);
    pair_close();
}

SUITE(.name = "channel_requests", .after_each = end_test);

static struct request_name add(void *request) {
    struct request_name name;
    REQUIRE(request_table_add(&table, &front, request, &name));
    return name;
}

TEST(a_stale_name_finds_nothing_and_begins_nothing) {
    int first, second;
    pair_open(0);
    struct request_name stale = add(&first);
    CHECK(request_table_find(&table, stale) == &first);
    request_table_remove(&table, stale);
    CHECK(!request_table_find(&table, stale) && !request_table_at(&table, stale.index));
    struct request_name name = add(&second);
    CHECK_INT(name.index, stale.index);
    CHECK(!request_table_find(&table, stale) && request_table_find(&table, name) == &second);
    channel_blame(&generation, stale, CLAIM_CRASHED);
    CHECK(!channel_begin(&generation, stale) && channel_begin(&generation, name));
}

TEST(an_invented_name_finds_nothing_and_begins_nothing) {
    static const struct request_name names[] = {
        {0, 0}, {0, 2}, {1, 0}, {1, 1}, {64, 1}, {MAX_CHANNEL_REQUESTS, 1}, {UINT32_MAX, 1}};
    pair_open(0);
    CHECK(!request_table_find(&table, names[0]));
    struct request_name real = add(&table);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        CHECK(!request_table_find(&table, names[i]) && !channel_begin(&generation, names[i]));
        channel_blame(&generation, names[i], CLAIM_CRASHED);
        CHECK_INT(channel_withdraw(&front, names[i]), CLAIM_BEGUN);
    }
    CHECK_INT(channel_withdraw(&front, real), CLAIM_WITHDRAWN);
}

TEST(a_full_table_refuses_until_a_request_ends) {
    struct request_name name, last = {0};
    pair_open(0);
    while (request_table_add(&table, &front, &table, &name))
        last = name;
    CHECK_INT(last.index, MAX_CHANNEL_REQUESTS - 1);
    request_table_remove(&table, last);
    CHECK(channel_begin(&generation, add(&table)));
}

TEST(a_request_begins_or_is_withdrawn_once) {
    pair_open(0);
    struct request_name begun = add(&table), withdrawn = add(&table);
    CHECK(channel_begin(&generation, begun) && !channel_begin(&generation, begun));
    CHECK_INT(channel_withdraw(&front, begun), CLAIM_BEGUN);
    CHECK_INT(channel_withdraw(&front, withdrawn), CLAIM_WITHDRAWN);
    channel_blame(&generation, withdrawn, CLAIM_CRASHED);
    CHECK(!channel_begin(&generation, withdrawn));
    CHECK_INT(channel_withdraw(&front, withdrawn), CLAIM_BEGUN);
}

TEST(a_crash_is_blamed_on_a_request_whether_or_not_it_has_begun) {
    pair_open(0);
    struct request_name begun = add(&table), judged = add(&table);
    channel_begin(&generation, begun);
    channel_blame(&generation, begun, CLAIM_CRASHED);
    channel_blame(&generation, judged, CLAIM_CRASHED_IN_HOOK);
    CHECK(!channel_take_crash(&front));
    channel_report_crash(&generation);
    CHECK(is_woken(&front, 0) && channel_take_crash(&front) && !channel_take_crash(&front));
    CHECK_INT(channel_withdraw(&front, begun), CLAIM_CRASHED);
    CHECK_INT(channel_withdraw(&front, judged), CLAIM_CRASHED_IN_HOOK);
}

TEST(no_stray_byte_makes_a_request_run_again) {
    pair_open(0);
    struct request_name name = add(&table);
    channel_begin(&generation, name);
    _Atomic uint64_t *claim = &generation.shared->claims[name.index];
    uint64_t begun = *claim, withdrawn = 0;
    for (int shift = 0; shift < 64; shift += 8) {
        for (uint64_t flipped = 1; flipped < 256; flipped++) {
            *claim = begun ^ flipped << shift;
            withdrawn += channel_withdraw(&front, name) == CLAIM_WITHDRAWN;
        }
    }
    CHECK_INT(withdrawn, 0);
}

/* ---- The race. One thread keeps trying to begin the request in the table's first slot. ---- */

enum {
    RACE_REQUESTS = 1 << 22,
    RACE_MS = 1000, /* at most, for a slow build */
};

static struct {
    _Atomic uint32_t serial;
    _Atomic bool is_over;
    bool has_begun[RACE_REQUESTS], is_withdrawn[RACE_REQUESTS]; /* by serial */
} race;

static void *keep_beginning(void *argument) {
    while (!race.is_over) {
        uint32_t serial = race.serial;
        if (channel_begin(&generation, (struct request_name){0, serial}))
            race.has_begun[serial] = true;
    }
    return argument;
}

TEST(of_a_begin_and_a_withdrawal_that_race_exactly_one_wins) {
    pthread_t thread;
    struct request_name name = {0};
    pair_open(0);
    REQUIRE(pthread_create(&thread, NULL, keep_beginning, NULL) == 0);
    int64_t end_ms = clock_ms() + RACE_MS;
    while (++race.serial < RACE_REQUESTS - 1 && request_table_add(&table, &front, &table, &name)) {
        for (volatile uint32_t pause = name.serial % 128; pause > 0; pause--)
            continue;
        race.is_withdrawn[name.serial] = channel_withdraw(&front, name) == CLAIM_WITHDRAWN;
        request_table_remove(&table, name);
        if (clock_ms() > end_ms)
            break;
    }
    race.is_over = true;
    pthread_join(thread, NULL);
    size_t wrong = 0;
    for (uint32_t serial = 1; serial <= name.serial; serial++)
        wrong += race.is_withdrawn[serial] == race.has_begun[serial];
    CHECK(name.serial > 0);
    CHECK_INT(wrong, 0);
}
