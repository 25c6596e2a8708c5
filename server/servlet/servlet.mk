CORE_FILES += \
    server/servlet/lifecycle.c server/servlet/lifecycle.h

include server/servlet/api/api.mk
include server/servlet/async/async.mk
include server/servlet/bodies/bodies.mk
include server/servlet/files/files.mk
include server/servlet/forms/forms.mk
include server/servlet/jobs/jobs.mk
include server/servlet/linker/linker.mk
include server/servlet/loader/loader.mk
include server/servlet/output/output.mk
include server/servlet/pipeline/pipeline.mk
include server/servlet/request/request.mk
