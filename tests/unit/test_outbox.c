/* A notifier's queue: its pace, its retries and its bound. */
#include "suite.h"
#include "supervisor/alarms/outbox.h"

static const struct attempt DELIVERED = {.is_delivered = true}, FAILED = {0},
                            REFUSED = {.is_refused = true};

static struct outbox outbox;
static json_t *message;
static uint64_t serial;

static void end_test(void) {
    outbox_free(&outbox);
    json_decref(message);
    message = NULL;
}

SUITE(.name = "outbox", .after_each = end_test);

static void add(int first, int last) {
    for (int number = first; number <= last; number++) {
        json_t *notice = json_integer(number);
        outbox_add(&outbox, notice);
        json_decref(notice);
    }
}

static size_t begin(void) {
    json_decref(message);
    message = outbox_begin(&outbox, &serial);
    return json_array_size(message);
}

static int64_t number_at(size_t index) {
    return json_integer_value(json_array_get(message, index));
}

TEST(no_minute_has_more_than_the_limit_and_nothing_is_left_out) {
    int64_t sent_ms[100], delivered = 0;
    size_t count = 0;
    outbox_init(&outbox);
    for (int64_t now_ms = 1; now_ms < 240000; now_ms++) {
        if (now_ms % 100 == 1 && now_ms < 200000)
            add(1, 1);
        if (!outbox_is_due(&outbox, 20, now_ms))
            continue;
        REQUIRE(count < 100);
        delivered += (int64_t)begin();
        outbox_end(&outbox, DELIVERED, now_ms);
        sent_ms[count++] = now_ms;
    }
    CHECK_INT(delivered, 2000);
    CHECK(count > 60);
    for (size_t i = 20; i < count; i++)
        CHECK(sent_ms[i] - sent_ms[i - 20] > 60000);
}

TEST(retries_back_off_and_a_success_ends_that) {
    static const int64_t pauses_s[] = {1, 2, 4, 8, 16, 32, 60, 60};
    int64_t now_ms = 1;
    outbox_init(&outbox);
    add(1, 1);
    for (size_t i = 0; i < 8; i++) {
        begin();
        outbox_end(&outbox, FAILED, now_ms);
        now_ms += pauses_s[i] * 1000;
        CHECK(!outbox_is_due(&outbox, 6000, now_ms - 1) && outbox_is_due(&outbox, 6000, now_ms));
    }
    begin();
    outbox_end(&outbox, DELIVERED, now_ms);
    CHECK(!outbox_is_due(&outbox, 6000, now_ms + 20));
    add(2, 2);
    CHECK(outbox_is_due(&outbox, 6000, now_ms + 20));
    CHECK(outbox.sent == 1 && outbox.failed == 8);
}

TEST(a_retry_keeps_its_serial_unless_more_has_come) {
    outbox_init(&outbox);
    add(1, 2);
    begin();
    uint64_t first = serial;
    outbox_end(&outbox, FAILED, 1);
    begin();
    CHECK_INT(serial, first);
    add(3, 3);
    outbox_end(&outbox, FAILED, 2);
    CHECK_INT(begin(), 3);
    CHECK(serial != first && number_at(0) == 1 && number_at(2) == 3);
}

TEST(the_oldest_are_dropped_and_that_is_told_once) {
    outbox_init(&outbox);
    add(1, 60);
    begin();
    add(61, 130);
    outbox_end(&outbox, FAILED, 1);
    CHECK_INT(begin(), 101);
    CHECK_CONTAINS(json_text_at(json_array_get(message, 0), "title"), "dropped: 30");
    CHECK(number_at(1) == 31 && number_at(100) == 130);
    add(131, 232);
    outbox_end(&outbox, DELIVERED, 2);
    begin();
    CHECK_CONTAINS(json_text_at(json_array_get(message, 0), "title"), "dropped: 2");
    outbox_end(&outbox, DELIVERED, 3);
    add(233, 233);
    CHECK_INT(begin(), 1);
    CHECK_INT(outbox.dropped, 32);
}

TEST(a_test_message_counts_toward_the_rate_and_takes_no_notice) {
    outbox_init(&outbox);
    add(1, 1);
    outbox_end(&outbox, DELIVERED, 1000);
    CHECK(!outbox_is_due(&outbox, 20, 4000) && outbox_is_due(&outbox, 20, 4001));
    CHECK_INT(begin(), 1);
}

TEST(a_retry_waits_as_the_other_side_asks_but_a_test_message_need_not) {
    outbox_init(&outbox);
    add(1, 1);
    begin();
    outbox_end(&outbox, (struct attempt){.retry_after_ms = 30000}, 1000);
    CHECK(!outbox_is_due(&outbox, 6000, 30999) && outbox_is_due(&outbox, 6000, 31000));
    CHECK(outbox_may_send(&outbox, 6000, 2000));
}

TEST(a_second_request_in_one_attempt_counts_toward_the_rate) {
    outbox_init(&outbox);
    outbox_end(&outbox, (struct attempt){.is_delivered = true, .extra_requests = 1}, 1000);
    CHECK(!outbox_may_send(&outbox, 20, 7000) && outbox_may_send(&outbox, 20, 7001));
}

static bool message_has(int64_t number) {
    for (size_t i = 0; i < json_array_size(message); i++)
        if (number_at(i) == number)
            return true;
    return false;
}

TEST(a_refused_notice_is_found_wherever_it_is_and_the_others_arrive_in_order) {
    for (int bad = 1; bad <= MAX_WAITING_NOTICES; bad++) {
        int64_t arrived = 0;
        if (bad > 1)
            end_test();
        outbox_init(&outbox);
        add(1, MAX_WAITING_NOTICES);
        for (int64_t now_ms = 1; outbox_size(&outbox) > 0; now_ms += 20) {
            REQUIRE(outbox_is_due(&outbox, 6000, now_ms) && outbox.failed < 32);
            size_t count = begin();
            for (size_t i = 0; i < count && !message_has(bad); i++) {
                arrived++;
                CHECK_INT(number_at(i), arrived == bad ? 0 : arrived); /* 0 is the substitute */
            }
            outbox_end(&outbox, message_has(bad) ? REFUSED : DELIVERED, now_ms);
        }
        CHECK(arrived == MAX_WAITING_NOTICES && outbox.dropped == 1);
    }
}

TEST(if_even_a_substitute_is_refused_all_is_kept_and_retries_back_off) {
    static const size_t counts[] = {4, 2, 1, 1, 1, 4, 4};
    outbox_init(&outbox);
    add(1, 4);
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        CHECK_INT(begin(), counts[i]);
        outbox_end(&outbox, REFUSED, 1);
    }
    CHECK(outbox.pause_ms == 4000 && outbox.dropped == 0 && outbox_size(&outbox) == 4);
}
