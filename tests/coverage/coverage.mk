# `make coverage`, which docs/internals/coverage.md describes. Included by tests.mk.

EXTRA_DIST += tests/coverage

COVERAGE_DIR = build-coverage

.PHONY: coverage coverage-clean
coverage:
	@$(PYTHON_CHECK)
	+@MAKE='$(MAKE)' PYTHON='$(PYTHON)' \
	    $(SHELL) $(srcdir)/tests/coverage/run.sh $(srcdir) $(COVERAGE_DIR)

clean-local: coverage-clean
coverage-clean:
	rm -rf $(COVERAGE_DIR)
