CORE_FILES += server/config/config.h

include server/config/build/build.mk
include server/config/features/features.mk
include server/config/schema/schema.mk
include server/config/syntax/syntax.mk
