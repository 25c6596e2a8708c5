bin_PROGRAMS += eagerxs
eagerxs_SOURCES = \
    server/cli/xs/activate.c \
    server/cli/xs/build.c \
    server/cli/xs/command.c \
    server/cli/xs/eagerxs.c server/cli/xs/eagerxs.h \
    server/cli/xs/install.c \
    server/cli/xs/output.c \
    server/cli/xs/scaffold.c \
    server/cli/xs/variables.c \
    server/cli/xs/watch.c
eagerxs_CPPFLAGS = $(SERVER_CPPFLAGS) $(FOLDER_CPPFLAGS)
FOLDER_CPPFLAGS = -DPREFIX_FOLDER='"$(prefix)"' -DPROGRAM_FOLDER='"$(bindir)"' \
    -DINCLUDE_FOLDER='"$(includedir)"' -DLIBRARY_FOLDER='"$(libdir)"' \
    -DCONFIG_FOLDER='"$(configdir)"' -DDATA_FOLDER='"$(pkgdatadir)"'
eagerxs_LDADD = $(SERVER_LIBS)

scaffolddir = $(pkgdatadir)/scaffold
dist_scaffold_DATA = server/cli/xs/scaffold/mod_NAME.c server/cli/xs/scaffold/test_NAME.c \
    server/cli/xs/scaffold/NAME.conf server/cli/xs/scaffold/NAME.mk
