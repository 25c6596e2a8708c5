CORE_FILES += \
    server/config/syntax/document.c server/config/syntax/document.h \
    server/config/syntax/httpd_names.c server/config/syntax/httpd_names.h \
    server/config/syntax/lines.c server/config/syntax/lines.h \
    server/config/syntax/packed.c server/config/syntax/packed.h \
    server/config/syntax/skipped.c server/config/syntax/skipped.h \
    server/config/syntax/source.h \
    server/config/syntax/variables.c server/config/syntax/variables.h
