# eagerd -k and eagerxs send commands too.
libserver_a_SOURCES += \
    server/cli/ctl/call.c server/cli/ctl/call.h

bin_PROGRAMS += eagerctl
eagerctl_SOURCES = \
    server/cli/ctl/eagerctl.c \
    server/cli/ctl/show.c server/cli/ctl/show.h \
    server/cli/ctl/table.c server/cli/ctl/table.h \
    server/cli/ctl/top.c server/cli/ctl/top.h \
    server/cli/ctl/totals.c server/cli/ctl/totals.h
eagerctl_CPPFLAGS = $(SERVER_CPPFLAGS)
eagerctl_LDADD = $(SERVER_LIBS)
