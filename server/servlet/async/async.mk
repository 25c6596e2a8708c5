# Streamed and suspended requests, with their eg_ functions.
CORE_FILES += \
    server/servlet/async/async.c server/servlet/async/async.h \
    server/servlet/async/streaming.c \
    server/servlet/async/suspension.c
