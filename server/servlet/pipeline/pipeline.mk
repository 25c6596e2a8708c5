# The phases of a request, the filter chain and eg_forward.
CORE_FILES += \
    server/servlet/pipeline/access.c server/servlet/pipeline/access.h \
    server/servlet/pipeline/chain.c server/servlet/pipeline/chain.h \
    server/servlet/pipeline/forward.c \
    server/servlet/pipeline/no_route.c server/servlet/pipeline/no_route.h \
    server/servlet/pipeline/phases.c server/servlet/pipeline/phases.h \
    server/servlet/pipeline/redirects.c server/servlet/pipeline/redirects.h
