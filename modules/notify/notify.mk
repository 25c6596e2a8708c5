# The notify module. Included by Makefile.am.

# Automake puts the sources in the tarball whichever way this goes.
if HAVE_CURL
pkglib_LTLIBRARIES += modules/mod_notify.la
modules_mod_notify_la_SOURCES = $(TRANSFER_FILES) modules/common/login.h \
    modules/notify/mod_notify.c modules/notify/types.h \
    modules/notify/digest.c modules/notify/digest.h \
    modules/notify/dingtalk.c \
    modules/notify/lark.c \
    modules/notify/lists.c modules/notify/lists.h \
    modules/notify/mail.c \
    modules/notify/mentions.c modules/notify/mentions.h \
    modules/notify/post.c modules/notify/post.h \
    modules/notify/signature.c modules/notify/signature.h \
    modules/notify/webhook.c \
    modules/notify/wecom.c
modules_mod_notify_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_notify_la_LIBADD = $(CURL_LIBS) $(CRYPTO_LIBS) $(JANSSON_LIBS)
endif
