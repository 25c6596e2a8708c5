/* A reload or a crash changes no answer, at whichever byte of a connection it comes.
 * The input is a line with that byte's offset and a "c" for a crash, then what the client sends. */
#include "rig.h"

#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    rig_open();
    return 0;
}

/* The next generation counts blank lines afresh, so it may skip a few that would be refused. */
static bool has_too_many_blank_lines(struct bytes sent) {
    static const char FIVE[] = "\r\n\r\n\r\n\r\n\r\n";
    return memmem(sent.data, sent.size, FIVE, strlen(FIVE)) != NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct arena arena = {0};
    struct bytes sent = BYTES(data, size);
    const char *plan = text_of(&arena, take_until(&sent, '\n'));
    size_t offset = strtoul(plan, NULL, 10) % (sent.size + 1);
    struct buffer undisturbed = rig_answers_to(sent);

    rig_connect();
    rig_send(BYTES(sent.data, offset), true);
    rig_retire(strchr(plan, 'c') != NULL);
    rig_send(BYTES(sent.data + offset, sent.size - offset), false);
    struct buffer moved = rig_finish();

    REQUIRE(has_too_many_blank_lines(sent) || are_alike(&undisturbed, &moved));
    buffer_free(&undisturbed);
    buffer_free(&moved);
    arena_release(&arena);
    return 0;
}
