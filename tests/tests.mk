# The test modules, `make check` and `make bench`. Included by Makefile.am.

# Without an -rpath, libtool would build these as static archives.
TEST_MODULE_LDFLAGS = $(MODULE_LDFLAGS) -rpath /nowhere

check_LTLIBRARIES = tests/modules/mod_probe.la
tests_modules_mod_probe_la_SOURCES = tests/modules/mod_probe.c
tests_modules_mod_probe_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
check_LTLIBRARIES += tests/modules/mod_tasks.la
tests_modules_mod_tasks_la_SOURCES = tests/modules/mod_tasks.c
tests_modules_mod_tasks_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
check_LTLIBRARIES += tests/modules/mod_api.la
tests_modules_mod_api_la_SOURCES = tests/modules/mod_api.c
tests_modules_mod_api_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
check_LTLIBRARIES += tests/modules/mod_streams.la
tests_modules_mod_streams_la_SOURCES = tests/modules/mod_streams.c
tests_modules_mod_streams_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
check_LTLIBRARIES += tests/modules/mod_recorders.la
tests_modules_mod_recorders_la_SOURCES = tests/modules/mod_recorders.c
tests_modules_mod_recorders_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
tests_modules_mod_recorders_la_LIBADD = $(JANSSON_LIBS)
check_LTLIBRARIES += tests/modules/mod_shelf.la
tests_modules_mod_shelf_la_SOURCES = tests/modules/mod_shelf.c
tests_modules_mod_shelf_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
check_LTLIBRARIES += tests/modules/mod_marks.la
tests_modules_mod_marks_la_SOURCES = tests/modules/mod_marks.c
tests_modules_mod_marks_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
check_LTLIBRARIES += tests/modules/mod_detour.la
tests_modules_mod_detour_la_SOURCES = tests/modules/mod_detour.c
tests_modules_mod_detour_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
check_LTLIBRARIES += tests/modules/mod_parent.la
tests_modules_mod_parent_la_SOURCES = tests/modules/mod_parent.c
tests_modules_mod_parent_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)

check_PROGRAMS = tests/without_io_uring

EXTRA_DIST += tests/bench tests/check.py tests/compat tests/kit tests/modules tests/wire
CLEANFILES = tests/totals tests/wire.xml
EXTRA_DIST += tests/compat/1.0/notes.sql

if HAVE_CUNIT
UNIT_ARGUMENT = --unit tests/unit/run
endif

PYTHON_CHECK = command -v '$(PYTHON)' >/dev/null || \
    { echo '$(PYTHON) is missing; on Debian, install python3 (and python3-pytest to test)' >&2; \
      exit 1; }

# Builds all that `make check` does, and runs nothing.
.PHONY: check-build
check-build: all $(check_PROGRAMS) $(check_LTLIBRARIES)

# To run some of the wire tests only: PYTEST_ADDOPTS='-k keep_alive' make check
check-local: check-build
	@$(PYTHON_CHECK)
	@EAGERD_BUILD="$$PWD" EAGERD_CC='$(CC) $(CFLAGS)' \
	    '$(PYTHON)' $(srcdir)/tests/check.py $(UNIT_ARGUMENT) --results tests

# With no -f and no variable, so that the paths built into the server are the ones tried.
installcheck-local:
	env -u EAGERD_MODULES '$(bindir)/eagerd' -t

# For the options: make bench BENCH_ARGS=--help
.PHONY: bench
bench: all
	@$(PYTHON_CHECK)
	@'$(PYTHON)' -B $(srcdir)/tests/bench/main.py --build "$$PWD" $(BENCH_ARGS)

include tests/fuzz/fuzz.mk
include tests/coverage/coverage.mk
include tests/soak/soak.mk
include tests/picture/picture.mk
