pkglib_LTLIBRARIES += modules/mod_remoteip.la
modules_mod_remoteip_la_SOURCES = modules/remoteip/mod_remoteip.c modules/common/fields.h
modules_mod_remoteip_la_LDFLAGS = $(MODULE_LDFLAGS)
