# A generation's end of its channels.
CORE_FILES += \
    server/dispatch/call.c server/dispatch/call.h \
    server/dispatch/dispatch.c server/dispatch/dispatch.h \
    server/dispatch/dispatcher.c server/dispatch/dispatcher.h \
    server/dispatch/inbound.c server/dispatch/inbound.h \
    server/dispatch/reply.c server/dispatch/reply.h \
    server/dispatch/state.h \
    server/dispatch/stream.c server/dispatch/stream.h \
    server/dispatch/submit.c server/dispatch/submit.h
