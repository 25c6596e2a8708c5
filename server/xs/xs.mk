bin_PROGRAMS += eagerxs
eagerxs_SOURCES = \
    server/xs/activate.c \
    server/xs/build.c \
    server/xs/command.c server/xs/command.h \
    server/xs/eagerxs.c \
    server/xs/install.c \
    server/xs/job.h \
    server/xs/output.c server/xs/output.h \
    server/xs/scaffold.c \
    server/xs/variables.c server/xs/variables.h \
    server/xs/watch.c
eagerxs_CPPFLAGS = $(SERVER_CPPFLAGS) $(FOLDER_CPPFLAGS)
FOLDER_CPPFLAGS = -DPREFIX_FOLDER='"$(prefix)"' -DPROGRAM_FOLDER='"$(bindir)"' \
    -DINCLUDE_FOLDER='"$(includedir)"' -DLIBRARY_FOLDER='"$(libdir)"' \
    -DCONFIG_FOLDER='"$(configdir)"' -DDATA_FOLDER='"$(pkgdatadir)"'
eagerxs_LDADD = $(SERVER_LIBS)

scaffolddir = $(pkgdatadir)/scaffold
dist_scaffold_DATA = server/xs/scaffold/mod_NAME.c server/xs/scaffold/test_NAME.c \
    server/xs/scaffold/NAME.conf server/xs/scaffold/NAME.mk
