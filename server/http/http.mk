CORE_FILES += \
    server/http/access_log.c server/http/access_log.h \
    server/http/chunk_scan.c server/http/chunk_scan.h \
    server/http/head_scan.c server/http/head_scan.h \
    server/http/http1.h \
    server/http/http1_read.c \
    server/http/http1_restore.c \
    server/http/http1_write.c \
    server/http/server_headers.h \
    server/http/parser.c server/http/parser.h \
    server/http/target.c server/http/target.h

libserver_a_SOURCES += \
    server/http/http2.c server/http/http2.h
