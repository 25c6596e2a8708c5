/* Unpacks a snapshot's document. */
#include "ipc/inherited.h"

#include "config/syntax/packed.h"

#include <string.h>
#include <unistd.h>

bool inherited_read_document(struct document *document, int fd, struct diagnostics *diag) {
    struct buffer packed = {0};
    lseek(fd, 0, SEEK_SET);
    int error = buffer_read(&packed, fd, SIZE_MAX / 2);
    bool is_whole = !error && document_unpack(document, &packed);
    buffer_free(&packed);
    if (error)
        return diag_add(diag, NOWHERE, "cannot read the snapshot: %s", strerror(-error));
    return is_whole || diag_add(diag, NOWHERE, "the snapshot in RuntimeDir is damaged; reload");
}
