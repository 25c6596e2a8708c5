/* An HTTP/1 connection answers alike however its bytes are split, and whenever its handlers run.
 * The input is a plan, a line feed, and what the client sends. */
#include "rig.h"

enum {
    HOLDS_HANDLERS = 0x40 /* in a step */
};

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    rig_open();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct bytes rest = BYTES(data, size), plan = take_until(&rest, '\n');
    struct buffer whole = rig_answers_to(rest);

    rig_connect();
    for (size_t i = 0; rest.size > 0; i++)
        rig_send(take_piece(&rest, plan_step(plan, i)), plan_step(plan, i) & HOLDS_HANDLERS);
    struct buffer split = rig_finish();

    REQUIRE(are_alike(&whole, &split));
    buffer_free(&whole);
    buffer_free(&split);
    return 0;
}
