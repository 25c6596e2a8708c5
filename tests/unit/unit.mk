# The CUnit program. Included by Makefile.am.
if HAVE_CUNIT
check_PROGRAMS += tests/unit/run
tests_unit_run_CPPFLAGS = $(SERVER_CPPFLAGS)
tests_unit_run_LDADD = $(SERVER_LIBS) $(SSL_LIBS) $(CRYPTO_LIBS) $(CUNIT_LIBS)
tests_unit_run_SOURCES = \
    tests/unit/channel_pair.c tests/unit/channel_pair.h \
    tests/unit/check.c tests/unit/check.h \
    tests/unit/dice.h \
    tests/unit/logged.c tests/unit/logged.h \
    tests/unit/model.c tests/unit/model.h \
    tests/unit/pool.c tests/unit/pool.h \
    tests/unit/reading.c tests/unit/reading.h \
    tests/unit/run.c \
    tests/unit/scratch.c tests/unit/scratch.h \
    tests/unit/suite.h \
    tests/unit/test_admission_walk.c \
    tests/unit/test_advice.c \
    tests/unit/test_alarm.c \
    tests/unit/test_area.c \
    tests/unit/test_base.c \
    tests/unit/test_centre_value.c \
    tests/unit/test_channel.c \
    tests/unit/test_channel_damage.c \
    tests/unit/test_channel_requests.c \
    tests/unit/test_channel_threads.c \
    tests/unit/test_codel.c \
    tests/unit/test_directives.c \
    tests/unit/test_executor.c \
    tests/unit/test_executor_walk.c \
    tests/unit/test_hosts.c \
    tests/unit/test_locations.c \
    tests/unit/test_log_writer.c \
    tests/unit/test_messages.c \
    tests/unit/test_outbox.c \
    tests/unit/test_busy_meter.c \
    tests/unit/test_policies.c \
    tests/unit/test_redirects.c \
    tests/unit/test_router.c \
    tests/unit/test_settings.c \
    tests/unit/test_stress.c \
    tests/unit/test_subnets.c \
    tests/unit/test_syntax.c \
    tests/unit/test_tick.c \
    tests/unit/test_tickets.c \
    tests/unit/test_tls_contexts.c \
    tests/unit/walk.c tests/unit/walk.h
endif
