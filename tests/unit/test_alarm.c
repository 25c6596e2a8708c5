/* An alarm's life, on a clock that moves a second a step. */
#include "dice.h"
#include "reading.h"
#include "suite.h"
#include "supervisor/alarms/lifecycle.h"
#include "supervisor/alarms/wording.h"

SUITE(.name = "alarm", .after_each = reading_end);

enum {
    CLEAR_MS = 2000
};

/* A letter for the turn, in upper case if people are told; '.' for none. */
static char letter(struct alarm_update update) {
    return (update.should_notify ? ".RLCMN" : ".rlcmn")[update.transition];
}

/* `steps` has a digit for each second: the level, or the number of events. */
static const char *life(bool is_level, struct alarm_rule rule, const char *steps) {
    struct alarm alarm = {0};
    char *transitions = printed("%s", steps);
    for (int64_t i = 0; steps[i]; i++) {
        int64_t now_ms = (i + 1) * 1000;
        if (steps[i] == 'x')
            rule.threshold = 0;
        else if (is_level)
            alarm_note_level(&alarm, &rule, steps[i] - '0', now_ms);
        else
            alarm_note_events(&alarm, steps[i] - '0', now_ms);
        transitions[i] = letter(alarm_step(&alarm, &rule, CLEAR_MS, now_ms));
    }
    return transitions;
}

#define RULE(threshold, hold_s, silence_s)                                                         \
    ((struct alarm_rule){threshold, INT64_C(1000) * (hold_s), INT64_C(1000) * (silence_s)})
#define LEVELS(rule, steps, transitions) CHECK_STRING(life(true, rule, steps), transitions)
#define EVENTS(rule, steps, transitions) CHECK_STRING(life(false, rule, steps), transitions)

/* clang-format off */
TEST(reaching_the_threshold_is_enough) {
    LEVELS(RULE(7, 0, 60), "66700000",
                           "..R..C..");
}

TEST(a_level_must_last_for_the_whole_hold) {
    LEVELS(RULE(7, 2, 60), "9909909990000",
                           "........R..C.");
}

TEST(a_dip_does_not_clear_it) {
    LEVELS(RULE(7, 0, 60), "9009009000",
                           "R........C");
}

TEST(it_is_told_again_after_each_silence_while_the_cause_is_there) {
    LEVELS(RULE(7, 0, 3), "9999990090000",
                          "R..L....L..C.");
    LEVELS(RULE(7, 0, 0), "99999000",
                          "R......C");
}

TEST(one_raised_in_a_silence_is_told_when_that_ends) {
    LEVELS(RULE(7, 0, 7), "900099999000",
                          "R..Cr..R...C");
}

TEST(one_that_comes_and_goes_in_a_silence_is_not_lost) {
    LEVELS(RULE(7, 0, 14), "90009000900000000",
                           "R..Cr..cr..c..M..");
    EVENTS(RULE(1, 0, 9), "10001000000",
                          "R..Cr..c.M.");
}

TEST(events_add_up_until_they_pause) {
    EVENTS(RULE(5, 0, 60), "220002201000",
                           "........R..C");
}

TEST(one_burst_does_not_fill_a_hold) {
    EVENTS(RULE(1, 2, 60), "90000101000",
                           ".......R..C");
}

TEST(events_are_told_again_only_if_there_are_more) {
    EVENTS(RULE(1, 0, 1), "1010000",
                          "R.L..C.");
}

TEST(turning_it_off_clears_it) {
    LEVELS(RULE(7, 0, 60), "99x9999",
                           "R.C....");
    EVENTS(RULE(0, 0, 60), "9999",
                           "....");
}
/* clang-format on */

TEST(changes_are_gathered_for_the_hold_and_the_silence) {
    struct alarm alarm = {0};
    char *transitions = printed("%s", "2100100000001000");
    for (int64_t i = 0; transitions[i]; i++) {
        alarm_note_events(&alarm, transitions[i] - '0', (i + 1) * 1000);
        struct alarm_update update = alarm_step_batched(&alarm, &RULE(1, 2, 5), (i + 1) * 1000);
        transitions[i] = (char)(update.transition ? '0' + update.before.value : '.');
    }
    CHECK_STRING(transitions, "..3....1......1.");
}

/* People hear of each clearing that they knew to be open, of no other, and never within a silence.
 */
TEST(whatever_happens_people_end_up_knowing) {
    for (uint64_t seed = 1; seed <= 300; seed++) {
        uint64_t dice = seed;
        struct alarm alarm = {0};
        struct alarm_rule rule = RULE(5, dice_roll(&dice, 3), dice_roll(&dice, 20));
        int64_t notified_ms = -60000, unnotified = 0;
        bool known_open = false;
        for (int64_t now_ms = 1000; now_ms < 400000; now_ms += 1000) {
            alarm_note_level(&alarm, &rule, now_ms < 300000 ? dice_roll(&dice, 8) : 0, now_ms);
            struct alarm_update update = alarm_step(&alarm, &rule, CLEAR_MS, now_ms);
            unnotified += update.transition == TRANSITION_RAISED && update.has_happened_now;
            if (!update.transition || !update.should_notify)
                continue;
            REQUIRE(known_open == (update.transition == TRANSITION_CLEARED ||
                                   update.transition == TRANSITION_LASTING));
            REQUIRE(update.transition == TRANSITION_CLEARED ||
                    now_ms - notified_ms >= rule.silence_ms);
            known_open =
                update.transition == TRANSITION_RAISED || update.transition == TRANSITION_LASTING;
            notified_ms = update.transition == TRANSITION_CLEARED ? notified_ms : now_ms;
            unnotified = 0;
        }
        REQUIRE(!known_open && !alarm.is_open && unnotified == 0);
    }
}

TEST(a_long_text_is_cut_between_characters) {
    for (size_t lead = 0; lead < 3; lead++) {
        json_t *text =
            json_text_bounded(printed("%s%s", repeated("x", lead), repeated("池", 2000)));
        CHECK(json_string_length(text) <= 4096 && json_string_length(text) > 4090);
        CHECK_CONTAINS(json_string_value(text), "池池\n(cut here)");
        json_decref(text);
    }
}
