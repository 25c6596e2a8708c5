# System integration: units, log rotation, man pages and completions. Included by Makefile.am.

unitdir = $(prefix)/lib/systemd/system
logrotatedir = $(sysconfdir)/logrotate.d
completiondir = $(datadir)/bash-completion/completions

unit_DATA = filled/eagerd.service
dist_unit_DATA = conf/eagerd.socket
dist_pkgdata_DATA += conf/haproxy.cfg
nodist_man1_MANS = filled/eagerxs.1
nodist_man8_MANS = filled/eagerd.8 filled/eagerctl.8
# bash-completion loads the file that has the command's name.
completion_DATA = filled/bash/eagerd filled/bash/eagerctl filled/bash/eagerxs
noinst_DATA = filled/eagerd.conf filled/logrotate

EXTRA_DIST += conf/completion.bash conf/eagerd.service.in conf/logrotate.in
MOSTLYCLEANFILES += $(unit_DATA) $(nodist_man1_MANS) $(nodist_man8_MANS) $(completion_DATA) \
    filled/logrotate

# Filled in by make, since configure would leave ${prefix} in the paths.
FILL = $(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@bindir[@]|$(bindir)|g' \
    -e 's|@configdir[@]|$(configdir)|g' -e 's|@pkglibdir[@]|$(pkglibdir)|g' \
    -e 's|@pkgdatadir[@]|$(pkgdatadir)|g' -e 's|@unitdir[@]|$(unitdir)|g' \
    -e 's|@logrotatedir[@]|$(logrotatedir)|g' -e 's|@VERSION[@]|$(VERSION)|g' \
    $< >$@.new && mv $@.new $@

filled/%: conf/%.in Makefile
	$(FILL)

filled/%: docs/man/%.in Makefile
	$(FILL)

filled/bash/%: conf/completion.bash Makefile
	$(FILL)

# As with the sample config, an existing file is never replaced.
.PHONY: install-logrotate uninstall-logrotate
install-logrotate: filled/logrotate
	$(MKDIR_P) '$(DESTDIR)$(logrotatedir)'
	test -e '$(DESTDIR)$(logrotatedir)/eagerd' || \
	    $(INSTALL_DATA) filled/logrotate '$(DESTDIR)$(logrotatedir)/eagerd'

uninstall-logrotate: filled/logrotate
	if cmp -s filled/logrotate '$(DESTDIR)$(logrotatedir)/eagerd'; then \
	    rm '$(DESTDIR)$(logrotatedir)/eagerd'; fi
