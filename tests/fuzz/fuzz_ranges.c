/* A range lies within its file, and asking for just that range gives it again.
 * The input is the file's size, a line feed, and the Range header. */
#include "fuzz.h"

#include "../../modules/static/ranges.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static void check_partial(struct range range, long long file_size) {
    char header[64];
    struct range again;
    REQUIRE(range.offset >= 0 && range.size > 0 && range.size <= file_size - range.offset);
    snprintf(header, sizeof header, "bytes=%lld-%lld", range.offset, range.offset + range.size - 1);
    REQUIRE(choose_range(header, file_size, &again) == 206);
    REQUIRE(again.offset == range.offset && again.size == range.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct arena arena = {0};
    struct bytes rest = BYTES(data, size);
    long long file_size = strtoll(text_of(&arena, take_until(&rest, '\n')), NULL, 10) & LLONG_MAX;
    struct range range;
    int status = choose_range(header_value_of(&arena, rest), file_size, &range);
    if (status == 206)
        check_partial(range, file_size);
    else if (status == 200)
        REQUIRE(range.offset == 0 && range.size == file_size);
    else
        REQUIRE(status == 416 && range.size == 0);
    arena_release(&arena);
    return 0;
}
