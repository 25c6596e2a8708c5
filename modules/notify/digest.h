/* A message's alarms as one text, of a size that the other side takes. */
#pragma once

#include <eagerd_hooks.h>

#include <stdbool.h>

/* What to write in place of something that the other side would act on. {0} ends a table. */
struct swap {
    const char *from, *to;
};

struct medium {
    const struct swap *swaps;
    bool (*fits)(const char *text, const void *context); /* NULL if any size does */
    const void *context;
};

/* The caller frees these two. NULL if out of memory. */
char *digest_text(const eg_message *message, const struct medium *medium);
/* One line: the title that matters most, and how many more there are. */
char *digest_headline(const eg_message *message, const struct swap *swaps);

/* Of the alarms that are raised or lasting, the newest of the gravest kind; or NULL. */
const eg_alarm *gravest_trouble(const eg_message *message);
