/* The first block that fits is taken, so the same pages are used again while they are warm. */
#include "channel/area.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    TRIM_PERIOD_MS = 200,
    WARM_PERIODS = 5,
    GRANULES_PER_TRIM = 64, /* which takes about half a millisecond */
};

static struct granule *granule_of(struct area *area, const char *block) {
    return &area->granules[(block - area->memory) / GRANULE_BYTES];
}

static void count_unread(struct area *area, struct granule *granule, bool is_unread) {
    granule->is_sent = is_unread;
    *area->unread_bytes += (is_unread ? GRANULE_BYTES : -GRANULE_BYTES) * (int64_t)granule->length;
}

static void free_sent(struct area *area, bool even_unread) {
    pthread_mutex_lock(&area->lock);
    uint32_t read = atomic_load(area->read);
    for (size_t i = 0; i < area->warm_end; i += MAX(area->granules[i].length, 1)) {
        struct granule *granule = &area->granules[i];
        if (granule->is_sent && (even_unread || (int32_t)(read - granule->sent_at) >= 0)) {
            count_unread(area, granule, false);
            granule->length = 0;
        }
    }
    pthread_mutex_unlock(&area->lock);
}

void area_reclaim(struct area *area) {
    free_sent(area, false);
}

void area_close(struct area *area) {
    free_sent(area, true);
}

char *area_allocate(struct area *area, size_t body_size) {
    if (!area->memory || body_size > MAX_AREA_BODY_BYTES)
        return NULL;
    size_t length = body_size / GRANULE_BYTES + 1, start = 0, end = 0;
    pthread_mutex_lock(&area->lock);
    while (end < GRANULES && end - start < length) {
        size_t taken = area->granules[end].length;
        end += MAX(taken, 1);
        start = taken ? end : start;
    }

    bool fits = end - start == length;
    if (fits) {
        area->granules[start].length = (uint16_t)length;
        for (size_t i = start; i < end; i++)
            area->granules[i].warmth = WARM_PERIODS;
        area->warm_end = MAX(area->warm_end, end);
    }
    pthread_mutex_unlock(&area->lock);
    return fits ? area->memory + start * GRANULE_BYTES : NULL;
}

void area_free(struct area *area, const char *block) {
    pthread_mutex_lock(&area->lock);
    granule_of(area, block)->length = 0;
    pthread_mutex_unlock(&area->lock);
}

void area_free_when_read(struct area *area, const char *block) {
    pthread_mutex_lock(&area->lock);
    count_unread(area, granule_of(area, block), true);
    granule_of(area, block)->sent_at = atomic_load(area->written);
    pthread_mutex_unlock(&area->lock);
}

static void cool_down(struct area *area) {
    size_t allowed = GRANULES_PER_TRIM, warm_end = 0;
    for (size_t i = 0, taken; i < area->warm_end; i += MAX(taken, 1)) {
        uint8_t *warmth = &area->granules[i].warmth;
        taken = area->granules[i].length;
        if (!taken && *warmth > 1) {
            --*warmth;
        } else if (!taken && *warmth == 1 && allowed > 0) {
            madvise(area->memory + i * GRANULE_BYTES, GRANULE_BYTES, MADV_REMOVE);
            *warmth = 0;
            allowed--;
        }
        warm_end = *warmth ? i + MAX(taken, 1) : warm_end;
    }
    area->warm_end = warm_end;
}

void area_trim(struct area *area, int64_t now_ms) {
    area_reclaim(area);
    pthread_mutex_lock(&area->lock);
    if (now_ms - area->trimmed_ms >= TRIM_PERIOD_MS) {
        area->trimmed_ms = now_ms;
        cool_down(area);
    }
    pthread_mutex_unlock(&area->lock);
}
