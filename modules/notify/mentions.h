/* The options `mention` and `mention-phones`. A list of people may be NULL, for nobody. */
#pragma once

#include <eagerd_hooks.h>

#include <jansson.h>
#include <stdbool.h>

#define MENTION_OPTION                                                                             \
    { "mention", 0, "User ids to call when an alarm is raised or lasting, or all" }
#define MENTION_PHONES_OPTION                                                                      \
    { "mention-phones", 0, "The same, by phone number" }

enum {
    MENTIONS_BYTES = 2000 /* holds any list that has passed the check, with a tag around each id */
};

/* Checks both options. Returns NULL or an error message. */
const char *mentions_check(const eg_options *options);

struct mentions {
    const char *users, *phones;
};

/* The Notify line's lists for a test or an open alarm; otherwise nobody. */
struct mentions people_to_mention(const eg_message *message, const eg_options *options);

bool mentions_everybody(const char *people);

/* A JSON array of the people. "all" becomes `everybody`, or is left out if that is NULL. NULL if
 * out of memory. */
json_t *mentions_as_json(const char *people, const char *everybody);
