# A shared library, so that a module finds every eg_ function in it, whatever the test itself calls.
lib_LTLIBRARIES = libeagerd-test.la
libeagerd_test_la_SOURCES = $(CORE_FILES) \
    server/kit/kit.c server/kit/kit.h server/kit/receive.c server/kit/response.c \
    server/kit/run.c server/kit/send.c
libeagerd_test_la_CPPFLAGS = $(SERVER_CPPFLAGS)
libeagerd_test_la_LDFLAGS = -version-number 1:0:0 $(HARDENING_LDFLAGS)
libeagerd_test_la_LIBADD = $(UV_LIBS) $(HTTP_PARSER_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS) $(XXHASH_LIBS) $(CRYPTO_LIBS)
include_HEADERS += include/eagerd_test.h
pkgconfig_DATA += eagerd-test.pc
