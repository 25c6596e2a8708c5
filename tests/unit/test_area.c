/* The blocks of a channel's area. */
#include "channel_pair.h"
#include "suite.h"

#include <string.h>

SUITE(.name = "area", .after_each = pair_close);

TEST(the_other_side_finds_a_block_by_its_name) {
    pair_open(0);
    REQUIRE(area_allocate(&front.own_area, 1));
    char *block = area_allocate(&front.own_area, 4);
    REQUIRE(block);
    memcpy(block, "body", sizeof "body");
    CHECK_STRING(area_find(generation.peer_area, area_name(&front.own_area, block), 4), "body");
    CHECK_INT(area_name(&front.own_area, "elsewhere"), 0);
}

TEST(a_name_that_leaves_no_room_for_the_body_finds_nothing) {
    pair_open(0);
    CHECK(area_find(front.peer_area, AREA_BYTES, 0) && area_find(front.peer_area, 1, 9));
    CHECK(!area_find(front.peer_area, 0, 0) && !area_find(front.peer_area, AREA_BYTES, 1));
    CHECK(!area_find(front.peer_area, 1, AREA_BYTES) && !area_find(front.peer_area, 9, UINT64_MAX));
    CHECK(!area_find(front.peer_area, UINT64_MAX, 1));
}

TEST(a_full_area_has_room_again_where_a_block_was_freed) {
    pair_open(0);
    struct area *area = &front.own_area;
    CHECK(!area_allocate(area, MAX_AREA_BODY_BYTES + 1));
    for (size_t i = 0; i < GRANULES; i++)
        REQUIRE(area_allocate(area, GRANULE_BYTES - 1) == area->memory + i * GRANULE_BYTES);
    CHECK(!area_allocate(area, 0));
    char *freed = area->memory + (size_t)7 * GRANULE_BYTES;
    area_free(area, freed);
    CHECK(!area_allocate(area, GRANULE_BYTES)); /* its NUL needs a second granule */
    area_free(area, freed + GRANULE_BYTES);
    CHECK(area_allocate(area, GRANULE_BYTES) == freed);
}

TEST(a_block_that_was_sent_is_free_only_after_the_batch) {
    pair_open(UINT32_MAX - 15);
    struct area *area = &generation.own_area;
    static _Atomic int64_t unread_bytes;
    area->unread_bytes = &unread_bytes;
    char *block = area_allocate(area, 9);
    channel_send(&generation, (struct request_name){0},
                 &(struct outgoing){.type = MESSAGE_FIRST_TYPE});
    area_free_when_read(area, block);
    REQUIRE(channel_poll(&front) && channel_take(&front, &(struct message){0}));
    area_reclaim(area);
    CHECK(area_allocate(area, 9) != block && unread_bytes == GRANULE_BYTES);
    channel_end_batch(&front);
    area_reclaim(area);
    CHECK(area_allocate(area, 9) == block && unread_bytes == 0);
}

TEST(a_trim_empties_only_what_has_been_free_for_a_while) {
    pair_open(0);
    struct area *area = &front.own_area;
    char *freed = area_allocate(area, 9), *kept = area_allocate(area, GRANULE_BYTES);
    REQUIRE(freed && kept);
    freed[0] = kept[0] = kept[GRANULE_BYTES] = 'x';
    area_free(area, freed);
    for (int64_t now_ms = 1000; now_ms < 3000; now_ms += 100) {
        area_trim(area, now_ms);
        CHECK(freed[0] == 'x' || now_ms > 1500);
    }
    CHECK(freed[0] == '\0' && kept[0] == 'x' && kept[GRANULE_BYTES] == 'x');
}
