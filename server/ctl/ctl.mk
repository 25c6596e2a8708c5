# eagerd -k and eagerxs send commands too.
libserver_a_SOURCES += \
    server/ctl/call.c server/ctl/call.h

bin_PROGRAMS += eagerctl
eagerctl_SOURCES = \
    server/ctl/eagerctl.c \
    server/ctl/show.c server/ctl/show.h \
    server/ctl/table.c server/ctl/table.h \
    server/ctl/top.c server/ctl/top.h \
    server/ctl/top_frame.c server/ctl/top_frame.h \
    server/ctl/totals.c server/ctl/totals.h
eagerctl_CPPFLAGS = $(SERVER_CPPFLAGS)
eagerctl_LDADD = $(SERVER_LIBS)
