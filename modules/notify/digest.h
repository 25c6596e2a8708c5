/* Formats a message's alarms as one text, within the receiver's size limit. */
#pragma once

#include <eagerd_hooks.h>

#include <stdbool.h>

/* A replacement for text that the receiver would treat as markup. {0} ends a table. */
struct escape {
    const char *from, *to;
};

struct digest_format {
    const struct escape *escapes;
    bool (*fits)(const char *text, const void *context); /* NULL if any size does */
    const void *context;
};

/* The caller frees the result of each of these two. NULL if out of memory. */
char *digest_text(const eg_message *message, const struct digest_format *format);
/* One line: the title that matters most, and how many more there are. */
char *digest_headline(const eg_message *message, const struct escape *escapes);

/* The most severe alarm that is raised or lasting, the newest among equals; or NULL. */
const eg_alarm *worst_open_alarm(const eg_message *message);
