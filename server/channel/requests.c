/* A request's claim is one word in shared memory, made of the state and the serial number. So
 * a stray write can keep a request from running, but would have to hit one value in 2^64 to make it
 * run again. */
#include "channel/requests.h"

#include <stdlib.h>
#include <sys/eventfd.h>

/* Each crash adds this to the channel's `crashes`, so a stray write there is not taken for one. */
static const uint64_t CRASH_STEP = UINT64_C(0x9E3779B97F);

struct request_slot {
    void *request; /* NULL if the slot is free */
    uint32_t serial;
    uint32_t next_free; /* like `first_free` */
};

/* The factor makes any two states differ in every byte. */
static uint64_t word_for(struct request_name name, enum claim claim) {
    return UINT64_C(0x9E3779B97F4A7C15) * claim ^ name.serial;
}

static bool change_claim(struct channel *channel, struct request_name name, enum claim from,
                         enum claim to) {
    uint64_t expected = word_for(name, from);
    return name.index < MAX_CHANNEL_REQUESTS &&
           atomic_compare_exchange_strong(&channel->shared->claims[name.index], &expected,
                                          word_for(name, to));
}

/* ---- The front's side ---- */

static bool add_slot(struct request_table *table) {
    if (table->used == table->capacity) {
        uint32_t capacity = table->capacity ? 2 * table->capacity : 64;
        void *slots = capacity <= MAX_CHANNEL_REQUESTS
                          ? reallocarray(table->slots, capacity, sizeof *table->slots)
                          : NULL;
        if (!slots)
            return false;
        table->slots = slots;
        table->capacity = capacity;
    }
    table->slots[table->used++] = (struct request_slot){0};
    table->first_free = table->used;
    return true;
}

bool request_table_add(struct request_table *table, struct channel *channel, void *request,
                       struct request_name *name) {
    if (!table->first_free && !add_slot(table))
        return false;
    struct request_slot *slot = &table->slots[table->first_free - 1];
    *name = (struct request_name){table->first_free - 1, ++slot->serial};
    slot->request = request;
    table->first_free = slot->next_free;
    /* The message that carries the name publishes this. */
    atomic_store_explicit(&channel->shared->claims[name->index], word_for(*name, CLAIM_OFFERED),
                          memory_order_relaxed);
    return true;
}

void *request_table_find(const struct request_table *table, struct request_name name) {
    return name.index < table->used && table->slots[name.index].serial == name.serial
               ? table->slots[name.index].request
               : NULL;
}

void *request_table_at(const struct request_table *table, uint32_t index) {
    return table->slots[index].request;
}

void request_table_remove(struct request_table *table, struct request_name name) {
    table->slots[name.index] = (struct request_slot){NULL, name.serial, table->first_free};
    table->first_free = name.index + 1;
}

void request_table_free(struct request_table *table) {
    free(table->slots);
    *table = (struct request_table){0};
}

enum claim channel_withdraw(struct channel *channel, struct request_name name) {
    if (change_claim(channel, name, CLAIM_OFFERED, CLAIM_WITHDRAWN))
        return CLAIM_WITHDRAWN;
    uint64_t word =
        name.index < MAX_CHANNEL_REQUESTS ? atomic_load(&channel->shared->claims[name.index]) : 0;
    if (word == word_for(name, CLAIM_CRASHED_IN_HOOK))
        return CLAIM_CRASHED_IN_HOOK;
    return word == word_for(name, CLAIM_CRASHED) ? CLAIM_CRASHED : CLAIM_BEGUN;
}

bool channel_take_crash(struct channel *channel) {
    uint64_t seen = channel->crashes_seen;
    channel->crashes_seen = atomic_load(&channel->shared->crashes);
    if (channel->crashes_seen < seen || channel->crashes_seen % CRASH_STEP != 0)
        channel->is_damaged = true;
    return channel->crashes_seen != seen;
}

/* ---- The generation's side ---- */

bool channel_begin(struct channel *channel, struct request_name name) {
    return change_claim(channel, name, CLAIM_OFFERED, CLAIM_BEGUN);
}

void channel_blame(struct channel *channel, struct request_name name, enum claim claim) {
    if (!change_claim(channel, name, CLAIM_OFFERED, claim))
        change_claim(channel, name, CLAIM_BEGUN, claim);
}

void channel_report_crash(struct channel *channel) {
    atomic_fetch_add(&channel->shared->crashes, CRASH_STEP);
    eventfd_write(channel->files.peer_eventfd, 1);
}
