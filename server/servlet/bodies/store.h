/* What the bodies of a generation share. */
#pragma once

#include "config/config.h"
#include "executor/executor.h"

struct body_store {
    /* Constant. */
    const char *folder;
    int64_t response_limit;   /* MaxBufferedResponses */
    struct executor *spooler; /* does file I/O that no worker is there for */

    _Atomic int64_t response_bytes; /* of the large bodies in memory; any thread */
    _Atomic int64_t encoded_files;  /* that are being streamed; any thread */
};

/* Checks that SpoolDir takes files, and reports it if not. */
bool body_store_open(struct body_store *store, const struct config *config,
                     struct diagnostics *diag);
void body_store_close(struct body_store *store);
