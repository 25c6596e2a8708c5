libserver_a_SOURCES += \
    server/trace/libdw.h \
    server/trace/symbols.c server/trace/symbols.h \
    server/trace/tracer.c server/trace/tracer.h \
    server/trace/unwind.c server/trace/unwind.h
