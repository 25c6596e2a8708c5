# `make fuzz` and `make fuzz-check`, which docs/internals/fuzzing.md describes. Included by tests.mk.
# These rules are not Automake's, since they need clang whatever the build's own compiler is.

EXTRA_DIST += tests/fuzz

FUZZ_CC = clang
FUZZ_SECONDS = 600
FUZZ_TARGETS = connection generation path form cookies ranges config centre control
FUZZ_DIR = build-fuzz

# ---- Building ----

# gcc defines __SANITIZE_ADDRESS__ by itself, and clang does not.
FUZZ_CFLAGS = -g -O1 -fno-omit-frame-pointer -ffunction-sections -fdata-sections \
    -fsanitize=address,undefined -fno-sanitize-recover=all -D__SANITIZE_ADDRESS__=1
# The targets do not guide the search, and nor does the edit distance, which would take all its time.
FUZZ_UNTRACED = tests/% server/base/nearest
# Tracing comparisons of numbers would mostly trace UBSan's. Those of strings are still seen.
FUZZ_COVERAGE = -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp
FUZZ_FILES = $(filter server/base/%.c server/config/%.c server/executor/%.c server/servlet/%.c \
        server/loop/%.c server/channel/%.c server/http/%.c server/dispatch/%.c server/tls/%.c \
        server/ipc/%.c server/front/%.c, $(libserver_a_SOURCES)) \
    server/os/runtime_dir.c server/supervisor/control/client.c \
    server/supervisor/control/socket.c server/supervisor/live_settings.c \
    server/supervisor/settings/layers.c server/supervisor/settings/set_command.c \
    modules/static/ranges.c

$(FUZZ_DIR)/%.o: $(srcdir)/%.c $(srcdir)/tests/fuzz/fuzz.mk
	@$(MKDIR_P) $(@D)
	$(AM_V_CC)$(FUZZ_CC) $(DEFS) $(SERVER_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) $(FUZZ_CFLAGS) \
	    $(if $(filter $(FUZZ_UNTRACED),$*),,$(FUZZ_COVERAGE)) \
	    -MMD -MP -c $< -o $@

-include $(wildcard $(FUZZ_FILES:%.c=$(FUZZ_DIR)/%.d) $(FUZZ_DIR)/tests/fuzz/*.d)
.PRECIOUS: $(FUZZ_DIR)/%.o

$(FUZZ_DIR)/server.a: $(FUZZ_FILES:%.c=$(FUZZ_DIR)/%.o)
	$(AM_V_AR)rm -f $@ && $(AR) crs $@ $^

# In this copy, each of these calls leads to fence.c. One that has no function there cannot be
# linked, so the config's reader cannot begin to use it unnoticed.
FUZZ_FENCED = access stat open glob getenv getaddrinfo getpwnam_r getpwuid_r getgrnam_r \
    stat64 open64 glob64 __open_2 openat creat fopen lstat fstatat opendir scandir realpath \
    readlink mkdir mkdirat mkstemp mkostemp rename unlink unlinkat chdir dlopen socket \
    gethostbyname getpwnam getgrnam fork posix_spawn popen system syscall

$(FUZZ_DIR)/fenced.a: $(FUZZ_DIR)/server.a
	$(AM_V_GEN)objcopy $(foreach name,$(FUZZ_FENCED),--redefine-sym $(name)=fenced_$(name)) $< $@

# In this copy, the clock is that of front_rig.c.
$(FUZZ_DIR)/rigged.a: $(FUZZ_DIR)/server.a
	$(AM_V_GEN)objcopy --redefine-sym clock_gettime=rigged_clock_gettime $< $@

FUZZ_WITH_SERVER = $(FUZZ_DIR)/server.a
FUZZ_WITH_FRONT = $(FUZZ_DIR)/tests/fuzz/front_rig.o $(FUZZ_DIR)/rigged.a
FUZZ_WITH_FENCE = $(FUZZ_DIR)/tests/fuzz/fence.o $(FUZZ_DIR)/fenced.a

# The functions that a file of tests/fuzz replaces.
FUZZ_WRAPS_front_rig = executor_submit log_file_open log_file_write
FUZZ_WRAPS_rig = module_load executor_submit_batch
FUZZ_WRAPS_players = request_table_add
FUZZ_WRAPS = $(foreach file,$(basename $(^F)),$(FUZZ_WRAPS_$(file):%=-Xlinker --wrap=%))

$(FUZZ_DIR)/fuzz_connection: $(FUZZ_DIR)/tests/fuzz/rig.o $(FUZZ_WITH_FRONT)
$(FUZZ_DIR)/fuzz_generation: $(FUZZ_WITH_FRONT) \
    $(patsubst %,$(FUZZ_DIR)/tests/fuzz/%.o,clients strict_http1 players damage)
$(addprefix $(FUZZ_DIR)/fuzz_,config centre): $(FUZZ_WITH_FENCE)
$(addprefix $(FUZZ_DIR)/fuzz_,path form cookies ranges control): $(FUZZ_WITH_SERVER)

$(FUZZ_DIR)/fuzz_%: $(FUZZ_DIR)/tests/fuzz/fuzz_%.o $(FUZZ_DIR)/tests/fuzz/fuzz.o
	$(AM_V_CCLD)$(FUZZ_CC) $(FUZZ_CFLAGS) -fsanitize=fuzzer -Wl,--gc-sections \
	    $(FUZZ_WRAPS) $(filter %.o,$^) $(filter %.a,$^) $(UV_LIBS) \
	    $(HTTP_PARSER_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS) $(XXHASH_LIBS) $(SSL_LIBS) $(CRYPTO_LIBS) \
	    $(NGHTTP2_LIBS) $(URING_LIBS) -o $@

# ---- Running ----

FUZZ_RUN = $(SHELL) $(srcdir)/tests/fuzz/run.sh $(srcdir)/tests/fuzz $(FUZZ_DIR)

.PHONY: fuzz fuzz-build fuzz-check fuzz-clean
fuzz-build: $(FUZZ_TARGETS:%=$(FUZZ_DIR)/fuzz_%)

fuzz: fuzz-build
	@$(FUZZ_RUN) $(FUZZ_SECONDS) $(FUZZ_TARGETS)

fuzz-check: fuzz-build
	@$(FUZZ_RUN) check $(FUZZ_TARGETS)

clean-local: fuzz-clean
fuzz-clean:
	rm -rf $(FUZZ_DIR)
