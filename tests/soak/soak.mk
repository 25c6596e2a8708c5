# `make soak`, which docs/internals/soak.md describes. Included by tests.mk.

EXTRA_DIST += tests/soak

SOAK_SECONDS = 1200
SOAK_RATE = 100
SOAK_SEED = 1

# For the other options: make soak SOAK_ARGS=--help
.PHONY: soak
soak: all
	@$(PYTHON_CHECK)
	@EAGERD_BUILD="$$PWD" EAGERD_CC='$(CC) $(CFLAGS)' PYTHONPATH='$(abs_srcdir)/tests/wire/support' \
	    '$(PYTHON)' -B $(srcdir)/tests/soak/main.py --seconds $(SOAK_SECONDS) --rate $(SOAK_RATE) \
	    --seed $(SOAK_SEED) $(SOAK_ARGS)
