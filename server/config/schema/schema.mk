CORE_FILES += \
    server/config/schema/directive.c server/config/schema/directive.h \
    server/config/schema/node.h \
    server/config/schema/value.c server/config/schema/value.h
