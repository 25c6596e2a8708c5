if HAVE_APR_UTIL
pkglib_LTLIBRARIES += modules/mod_auth_basic.la
modules_mod_auth_basic_la_SOURCES = modules/auth_basic/mod_auth_basic.c modules/common/fields.h \
    modules/common/clock.h \
    modules/auth_basic/passwords.c modules/auth_basic/passwords.h \
    modules/auth_basic/user_file.c modules/auth_basic/user_file.h \
    modules/auth_basic/users.c modules/auth_basic/users.h
modules_mod_auth_basic_la_CPPFLAGS = $(AM_CPPFLAGS) $(APR_UTIL_CPPFLAGS)
modules_mod_auth_basic_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_auth_basic_la_LIBADD = $(APR_UTIL_LIBS)
endif
