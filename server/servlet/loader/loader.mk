# What a config deploys: the site, its modules, their mounts, routes and settings.
CORE_FILES += \
    server/servlet/loader/declarations.c server/servlet/loader/declarations.h \
    server/servlet/loader/directives.c server/servlet/loader/directives.h \
    server/servlet/loader/module.c server/servlet/loader/module.h \
    server/servlet/loader/mount.c server/servlet/loader/mount.h \
    server/servlet/loader/plugins.c server/servlet/loader/plugins.h \
    server/servlet/loader/providers.c server/servlet/loader/providers.h \
    server/servlet/loader/router.c server/servlet/loader/router.h \
    server/servlet/loader/scopes.c server/servlet/loader/scopes.h \
    server/servlet/loader/site.h
