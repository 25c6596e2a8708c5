# An event loop on a thread of its own. It knows no protocol.
CORE_FILES += \
    server/loop/busy_meter.h \
    server/loop/loop.c server/loop/loop.h
