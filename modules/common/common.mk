# What several bundled modules compile in.

ANSWER_FILES = modules/common/answer.c modules/common/answer.h modules/common/clock.h \
    modules/common/text.h
TRANSFER_FILES = $(ANSWER_FILES) modules/common/transfer.c modules/common/transfer.h
CLIENT_FILES = $(TRANSFER_FILES) modules/common/client.c modules/common/client.h \
    modules/common/login.h
CLIENT_LIBS = $(CURL_LIBS) $(CRYPTO_LIBS) $(JANSSON_LIBS)
