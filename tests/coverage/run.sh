#!/bin/sh
# run.sh SOURCES BUILD: builds with gcov's counters, runs the tests and reports, for coverage.mk.
set -eu
sources=$(realpath "$1")
tools=$sources/tests/coverage
command -v gcovr >/dev/null || { echo 'gcovr is missing; on Debian, install gcovr' >&2 && exit 1; }
mkdir -p "$2"
cd "$2"

# gcov's own fork would zero the counts, which counts.c shares among all processes.
build() {
    [ -e Makefile ] || "$sources/configure" --quiet CC=gcc CFLAGS='-g -O0' PYTHON="$PYTHON"
    gcc -c -O2 -fPIC -fvisibility=hidden -DCOUNTS_FOLDER="\"$PWD/counts\"" "$tools/counts.c"
    $MAKE -s --no-print-directory V=0 check-build \
        CFLAGS='-g -O0 --coverage -fprofile-update=atomic -fdata-sections -fno-builtin-fork' \
        LDFLAGS="-Wl,--build-id,--wrap=__gcov_exit,-T,$tools/counts.ld,$PWD/counts.o"
}

# Each file writes its .gcda files as it is loaded, and first makes its file in counts/ if need be.
dump_counts() {
    find . -name '*.gcda' -delete
    for program in eagerd eagerctl eagerxs tests/unit/run; do
        EAGERD_DUMP_COUNTS=1 "./$program"
    done
    for library in .libs/*.so modules/.libs/*.so; do
        EAGERD_DUMP_COUNTS=1 LD_PRELOAD=$PWD/$library ./eagerd
    done
}

build
rm -rf counts
mkdir counts
dump_counts
chmod a+rw counts/* # for the processes that become User

status=0
EAGERD_BUILD=$PWD EAGERD_CC='gcc -g' \
    "$PYTHON" "$sources/tests/check.py" --unit tests/unit/run --results tests || status=$?

dump_counts
gcovr --root "$sources" --filter "$sources/server/" --filter "$sources/modules/" \
    --object-directory "$PWD" --txt missed.txt --json lines.json --json-summary summary.json .
"$PYTHON" "$tools/folders.py" summary.json
echo "The lines that did not run are listed in $PWD/missed.txt"
exit $status
