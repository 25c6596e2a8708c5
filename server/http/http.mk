# HTTP with no socket: heads, HTTP/1 as bytes, and the messages between the front and a generation.
CORE_FILES += \
    server/http/chunk_scan.c server/http/chunk_scan.h \
    server/http/head_scan.c server/http/head_scan.h \
    server/http/headers.c server/http/headers.h \
    server/http/heads.h \
    server/http/http1.h \
    server/http/http1_read.c \
    server/http/http1_write.c \
    server/http/messages.c server/http/messages.h \
    server/http/over_limit.c server/http/over_limit.h \
    server/http/parser.c server/http/parser.h \
    server/http/request_id.c server/http/request_id.h \
    server/http/server_headers.h \
    server/http/status_codes.c server/http/status_codes.h \
    server/http/target.c server/http/target.h
