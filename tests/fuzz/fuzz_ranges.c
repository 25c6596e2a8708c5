/* Each range lies within its file and overlaps no other, and asking for just that range gives it
 * again. The input is the file's size, a line feed, and the Range header. */
#include "fuzz.h"

#include "../../modules/static/ranges.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static void check_partial(struct range range, long long file_size) {
    char header[64];
    struct ranges again;
    REQUIRE(range.offset >= 0 && range.size > 0 && range.size <= file_size - range.offset);
    snprintf(header, sizeof header, "bytes=%lld-%lld", range.offset, range.offset + range.size - 1);
    REQUIRE(choose_ranges(header, file_size, &again) == 206 && again.count == 1);
    REQUIRE(again.items[0].offset == range.offset && again.items[0].size == range.size);
}

static void check_parts(const struct ranges *ranges, long long file_size) {
    REQUIRE(ranges->count > 0 && ranges->count <= MAX_RANGES);
    for (const struct range *a = ranges->items; a < ranges->items + ranges->count; a++) {
        check_partial(*a, file_size);
        for (const struct range *b = ranges->items; b < a; b++)
            REQUIRE(a->offset + a->size <= b->offset || b->offset + b->size <= a->offset);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct arena arena = {0};
    struct bytes rest = BYTES(data, size);
    long long file_size = strtoll(text_of(&arena, take_until(&rest, '\n')), NULL, 10) & LLONG_MAX;
    struct ranges ranges;
    int status = choose_ranges(header_value_of(&arena, rest), file_size, &ranges);
    if (status == 206)
        check_parts(&ranges, file_size);
    else if (status == 200)
        REQUIRE(ranges.count == 1 && ranges.items[0].offset == 0 &&
                ranges.items[0].size == file_size);
    else
        REQUIRE(status == 416 && ranges.count == 0);
    arena_release(&arena);
    return 0;
}
