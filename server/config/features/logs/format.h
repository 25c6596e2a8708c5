/* An access log's format, compiled into the items of a line. */
#pragma once

#include "base/arena.h"
#include "base/diagnostics.h"

enum log_field {
    FIELD_LITERAL,
    FIELD_PEER,
    FIELD_PEER_PORT,
    FIELD_CONNECTION_PEER,
    FIELD_IDENT, /* always "-": there is no identd */
    FIELD_USER,
    FIELD_TIME,
    FIELD_REQUEST_LINE,
    FIELD_METHOD,
    FIELD_PATH,
    FIELD_QUERY,
    FIELD_PROTOCOL,
    FIELD_STATUS,
    FIELD_BODY_BYTES,
    FIELD_BODY_BYTES_OR_DASH,
    FIELD_ALL_BYTES,
    FIELD_TOTAL_US,
    FIELD_TOTAL_MS,
    FIELD_TOTAL_SECONDS,
    FIELD_REQUEST_HEADER,
    FIELD_RESPONSE_HEADER,
    FIELD_REQUEST_ID,
    FIELD_PID,
    FIELD_KEEPALIVE_COUNT,
    FIELD_CONNECTION_STATE,
    FIELD_QUEUE_US,
    FIELD_RUN_US,
    FIELD_EXECUTOR,
    FIELD_ROUTE,
    FIELD_SERVER_NAME,
    FIELD_REQUESTED_HOST,
    FIELD_SERVER_PORT,
    FIELD_LOCAL_PORT,
};

/* Where a % code appears in the format, which decides how its value is escaped. */
enum log_context {
    LOG_PLAIN,
    LOG_JSON_VALUE,  /* in a JSON format, outside quotes */
    LOG_JSON_STRING, /* in a JSON format, between quotes */
};

struct log_item {
    enum log_field field;
    enum log_context context;
    const char *text; /* the literal, or a header's name */
};

struct log_format {
    struct log_item *items;
    size_t count;
    size_t literal_bytes; /* of all the literals together */
    bool has_own_port;    /* an item needs the connection's local address */
};

void log_format_compile(struct log_format *format, const char *source, struct arena *arena,
                        struct source_pos pos, struct diagnostics *diag);
