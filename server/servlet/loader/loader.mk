CORE_FILES += \
    server/servlet/loader/bindings.c server/servlet/loader/bindings.h \
    server/servlet/loader/module.c server/servlet/loader/module.h \
    server/servlet/loader/mount.c server/servlet/loader/mount.h \
    server/servlet/loader/options.c server/servlet/loader/options.h \
    server/servlet/loader/providers.c server/servlet/loader/providers.h \
    server/servlet/loader/router.c server/servlet/loader/router.h \
    server/servlet/loader/rules.c server/servlet/loader/rules.h \
    server/servlet/loader/scopes.c server/servlet/loader/scopes.h \
    server/servlet/loader/site.h
