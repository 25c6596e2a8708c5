# make            builds mod_NAME.so
# make test       builds and runs test_NAME
# make start      serves NAME.conf in the background, until `make stop`
# make reload     builds, and swaps the new code in
# make watch      does that on each save
# make install    copies the module to eagerd's module folder

SOURCES = mod_NAME.c
# For eagerxs, such as: -lsqlite3 -DDEBUG -Wc,-Wextra
FLAGS =

# Where eagerd's programs are.
BIN = @BINDIR@
XS = $(BIN)/eagerxs

.PHONY: all test check start stop reload watch install clean
all: mod_NAME.so

mod_NAME.so: $(SOURCES) $(wildcard *.h) Makefile
	$(XS) -c -o $@ $(SOURCES) $(FLAGS)

test_NAME: test_NAME.c $(wildcard *.h) Makefile
	lib=$$($(XS) -q LIBDIR) && $(CC) -g -Wall -I"$$($(XS) -q INCLUDEDIR)" -o $@ $< \
	    -L"$$lib" -Xlinker -rpath="$$lib" -leagerd-test

test check: mod_NAME.so test_NAME
	./test_NAME

start: mod_NAME.so
	$(BIN)/eagerd -f NAME.conf -k start

stop:
	$(BIN)/eagerctl -f NAME.conf stop

reload: mod_NAME.so
	$(BIN)/eagerctl -f NAME.conf reload

watch:
	$(XS) --watch -f NAME.conf -o mod_NAME.so $(SOURCES) $(FLAGS)

install: mod_NAME.so
	$(XS) -i mod_NAME.so

clean:
	rm -f mod_NAME.so test_NAME
