#!/bin/sh
# run.sh SOURCES BUILD SECONDS|check TARGET...: runs each target in turn, for fuzz.mk.
set -u
sources=$1 build=$2 length=$3
shift 3

# About two seconds' worth. A count, unlike a time, means the same on a slow machine.
check_runs() {
    case $1 in
    generation) echo 500 ;;
    config | control) echo 1500 ;;
    connection | centre) echo 3000 ;;
    *) echo 20000 ;;
    esac
}

# A check starts from the corpus alone. A long run also has what earlier ones have found.
run_target() {
    target=$1 found=$build/found/$1
    set -- "-max_total_time=$length"
    if [ "$length" = check ]; then
        found=$build/found/check
        rm -rf "$found"
        set -- -seed=1 -reload=0 "-runs=$(check_runs "$target")"
    fi
    case $target in
    connection) set -- "$@" "-dict=$sources/http.dict" ;;
    esac
    mkdir -p "$found" "$build/failed" &&
        "$build/fuzz_$target" "$@" -max_len=4096 -timeout=60 -print_funcs=0 \
            "-artifact_prefix=$build/failed/$target-" "$found" "$sources/corpus/$target"
}

export UBSAN_OPTIONS="print_stacktrace=1:${UBSAN_OPTIONS:-}"
status=0
for name; do
    log=$build/$name.log
    if run_target "$name" >"$log" 2>&1; then
        printf '%-11s %s\n' "$name" "$(grep '^Done ' "$log")"
    else
        grep -v '^#[0-9]' "$log" | tail -n 80
        printf '%-11s FAILED; see %s\n' "$name" "$log"
        status=1
    fi
done
exit $status
