/* Names the requests in a channel, and decides which side has each.
 *
 * A name is an index with a serial number, so a late, repeated or invented message finds no
 * request. The front may withdraw a request, to offer it to another generation, until this
 * generation has begun it. One compare-and-swap decides between the two, so no request runs
 * twice. */
#pragma once

#include "channel/channel.h"

enum claim {
    CLAIM_OFFERED = 1,
    CLAIM_BEGUN,
    CLAIM_WITHDRAWN,
    CLAIM_CRASHED,         /* the thread that had the request has crashed */
    CLAIM_CRASHED_IN_HOOK, /* likewise, in code that its error response would run again */
};

/* ---- The front's side. Only the channel's loop may call these. ---- */

/* It is in the front's private memory. All zero is an empty table. */
struct request_table {
    struct request_slot *slots;
    uint32_t capacity, used; /* `used` slots have had a request */
    uint32_t first_free;     /* an index + 1, or 0 */
};

/* Adds a request, which the generation may begin once it has been told the name. False if memory
 * runs out, or the table has MAX_CHANNEL_REQUESTS. */
bool request_table_add(struct request_table *table, struct channel *channel, void *request,
                       struct request_name *name);
/* NULL if no request has that name any longer, or none ever had. */
void *request_table_find(const struct request_table *table, struct request_name name);
/* For a walk over the indexes below `used`. NULL if that slot is free. */
void *request_table_at(const struct request_table *table, uint32_t index);
void request_table_remove(struct request_table *table, struct request_name name);
void request_table_free(struct request_table *table);

/* Withdraws the request unless it has begun, and returns its claim as it now stands. A claim that
 * makes no sense counts as CLAIM_BEGUN, and so does one that was withdrawn before. */
enum claim channel_withdraw(struct channel *channel, struct request_name name);

/* Whether the generation has reported a crash since the last call. A count that makes no sense
 * also marks the channel as damaged. */
bool channel_take_crash(struct channel *channel);

/* ---- The generation's side. Any thread, also in a signal handler. ---- */

/* Call it just before a module's code first runs for the request. If it returns false, the request
 * has been withdrawn or has begun already, and must not run. */
bool channel_begin(struct channel *channel, struct request_name name);
/* Blames a request for a crash, unless it has been withdrawn. Report the crash afterwards. */
void channel_blame(struct channel *channel, struct request_name name, enum claim claim);
void channel_report_crash(struct channel *channel);
