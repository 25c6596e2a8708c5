/* Chooses whom to mention. Only open alarms mention people, not cleared alarms or notices. */
#include "mentions.h"
#include "digest.h"
#include "lists.h"

#include <string.h>

enum {
    MAX_ID_BYTES = 64,
    MAX_TAG_BYTES = 32,
};

_Static_assert((MAX_ID_BYTES + MAX_TAG_BYTES) * LIST_MAX_ITEMS < MENTIONS_BYTES, "room for tags");

/* An id must hold nothing that could end the tag in which it is written. */
static bool is_id(const char *item) {
    return strlen(item) <= MAX_ID_BYTES && !item[strspn(item, LETTERS_AND_DIGITS "._-@")];
}

static bool is_phone(const char *item) {
    return strlen(item) <= MAX_ID_BYTES && !item[strspn(item, "0123456789+-")];
}

const char *mentions_check(const eg_options *options) {
    if (!list_is_valid(eg_option_value(options, "mention"), is_id))
        return "mention must be up to 20 user ids or \"all\", with commas between them";
    if (!list_is_valid(eg_option_value(options, "mention-phones"), is_phone))
        return "mention-phones must be up to 20 phone numbers, with commas between them";
    return NULL;
}

/* A test message mentions them too, or nobody could check that the ids are right. */
struct mentions people_to_mention(const eg_message *message, const eg_options *options) {
    bool is_test = strcmp(message->alarms[0]->kind, "test") == 0;
    if (!is_test && !worst_open_alarm(message))
        return (struct mentions){0};
    return (struct mentions){.users = eg_option_value(options, "mention"),
                             .phones = eg_option_value(options, "mention-phones")};
}

bool mentions_everybody(const char *people) {
    for (struct list_walk walk = {.rest = people}; list_next(&walk);)
        if (strcmp(walk.item, "all") == 0)
            return true;
    return false;
}

json_t *mentions_as_json(const char *people, const char *everybody) {
    json_t *array = json_array();
    for (struct list_walk walk = {.rest = people}; list_next(&walk);) {
        const char *id = strcmp(walk.item, "all") == 0 ? everybody : walk.item;
        if (id && json_array_append_new(array, json_string(id)) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}
