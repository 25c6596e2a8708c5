/* Implements handles. Slots are never freed, so even a stale handle's slot can be read. */
#include "servlet/request/handle.h"

#include "base/log.h"
#include "base/must.h"
#include "servlet/request/request.h"

#include <stdlib.h>
#include <unistd.h>

/* A handle, from its lowest bit: 1, the slot's index, the serial number, the route. */
enum {
    IS_WIDE = sizeof(uintptr_t) >= 8,
    INDEX_BITS = IS_WIDE ? 22 : 17,
    SERIAL_BITS = IS_WIDE ? 26 : 14,
    ROUTE_BITS = IS_WIDE ? 15 : 0,
    CHUNK_SLOTS = 64,
    CACHE_LINE_BYTES = 64,
};

/* A slot's state, from its lowest bit: 32 bits that count pins, two flags, the serial number. */
#define PINS UINT64_C(0xffffffff)
#define IS_OPEN (UINT64_C(1) << 32)
#define IS_FINISHING (UINT64_C(1) << 33)
#define SERIAL_SHIFT 34

struct handle_slot {
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t state;
    struct eg_request *request;                    /* written before the state opens */
    uint32_t index, serial;                        /* only for the thread that owns the slot */
    void (*on_unused)(struct eg_request *request); /* written before IS_FINISHING is set */
    struct handle_slot *next_free;
};

static struct handle_slot *_Atomic chunks[(1 << INDEX_BITS) / CHUNK_SLOTS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards these four */
static struct handle_slot *free_slots;
static size_t chunk_count;
static char *route_labels[1 << ROUTE_BITS];
static unsigned route_count;

_Thread_local struct handle_binding current_handle;
static _Thread_local struct handle_slot *last_pinned; /* NULL once that call has returned */

/* ---- Slots ---- */

static void add_chunk(void) {
    struct handle_slot *chunk = chunk_count < array_length(chunks)
                                    ? aligned_alloc(CACHE_LINE_BYTES, CHUNK_SLOTS * sizeof *chunk)
                                    : NULL;
    if (!chunk)
        return;
    for (size_t i = 0; i < CHUNK_SLOTS; i++) {
        chunk[i] = (struct handle_slot){.index = (uint32_t)(chunk_count * CHUNK_SLOTS + i),
                                        .next_free = free_slots};
        free_slots = &chunk[i];
    }
    chunks[chunk_count++] = chunk;
}

struct handle_slot *handle_slot_new(void) {
    pthread_mutex_lock(&lock);
    if (!free_slots)
        add_chunk();
    struct handle_slot *slot = free_slots;
    if (slot)
        free_slots = slot->next_free;
    pthread_mutex_unlock(&lock);
    return slot;
}

void handle_slot_free(struct handle_slot *slot) {
    pthread_mutex_lock(&lock);
    slot->next_free = free_slots;
    free_slots = slot;
    pthread_mutex_unlock(&lock);
}

/* ---- A handle's life ---- */

static uint32_t field_of(const eg_request *handle, unsigned shift, unsigned bits) {
    return (uint32_t)((uint64_t)(uintptr_t)handle >> shift) & ((1U << bits) - 1);
}

static uint64_t open_state(const eg_request *handle) {
    return (uint64_t)field_of(handle, 1 + INDEX_BITS, SERIAL_BITS) << SERIAL_SHIFT | IS_OPEN;
}

unsigned handle_name_route(const char *label) {
    char *copy = must(strdup(label));
    pthread_mutex_lock(&lock);
    unsigned number = route_count + 1 < array_length(route_labels) ? ++route_count : 0;
    if (number)
        route_labels[number] = copy;
    else
        free(copy);
    pthread_mutex_unlock(&lock);
    return number;
}

eg_request *handle_issue(struct handle_slot *slot, unsigned route) {
    slot->serial = (slot->serial + 1) & ((1U << SERIAL_BITS) - 1);
    uint64_t bits = ((uint64_t)route << SERIAL_BITS | slot->serial) << INDEX_BITS | slot->index;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed. */
    return (eg_request *)(uintptr_t)(bits << 1 | 1);
}

void handle_open(struct eg_request *request) {
    request->slot->request = request;
    atomic_store_explicit(&request->slot->state, open_state(request->handle), memory_order_release);
}

unsigned handle_revoke(struct eg_request *request) {
    return (unsigned)(atomic_fetch_and(&request->slot->state, ~IS_OPEN) & PINS);
}

void handle_close(struct eg_request *request) {
    while (handle_revoke(request) > 0)
        usleep(100);
}

static void release_pin(struct handle_slot *slot) {
    uint64_t state = --slot->state;
    if ((state & IS_FINISHING) && (state & PINS) == 0)
        slot->on_unused(slot->request);
}

void handle_begin_finish(struct eg_request *request,
                         void (*on_unused)(struct eg_request *request)) {
    request->slot->on_unused = on_unused;
    /* Adds a pin, so that the count reaches 0 only once. */
    request->slot->state += IS_FINISHING + 1;
    handle_revoke(request);
}

void handle_end_finish(struct eg_request *request) {
    release_pin(request->slot);
}

/* ---- Calls from other threads ---- */

static void log_stale_call(const eg_request *handle, const char *function) {
    pthread_mutex_lock(&lock);
    const char *route = route_labels[field_of(handle, 1 + INDEX_BITS + SERIAL_BITS, ROUTE_BITS)];
    pthread_mutex_unlock(&lock);
    log_core(LEVEL_ERROR,
             "[route %s] %s was called on a request that has ended, and did nothing; a request "
             "ends at eg_finish, or else when its handler returns",
             route ? route : "unknown", function);
}

struct handle_pin handle_pin(eg_request *handle, const char *function) {
    uint32_t index = field_of(handle, 1, INDEX_BITS);
    struct handle_slot *chunk = chunks[index / CHUNK_SLOTS];
    struct handle_slot *slot = chunk ? &chunk[index % CHUNK_SLOTS] : NULL;
    uint64_t state = slot ? slot->state : 0;
    while (slot && (state & ~PINS) == open_state(handle)) {
        if (atomic_compare_exchange_weak(&slot->state, &state, state + 1)) {
            last_pinned = slot;
            return (struct handle_pin){slot->request, slot};
        }
    }
    log_stale_call(handle, function);
    return (struct handle_pin){.request = handle};
}

void handle_unpin(struct handle_slot *slot) {
    last_pinned = NULL;
    release_pin(slot);
}

void handle_drop_pin(void) {
    if (last_pinned)
        last_pinned->state--;
    last_pinned = NULL;
}
