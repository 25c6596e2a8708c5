CORE_FILES += \
    server/servlet/async/async.c server/servlet/async/async.h \
    server/servlet/async/streaming.c \
    server/servlet/async/suspension.c
