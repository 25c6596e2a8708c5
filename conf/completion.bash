# shellcheck shell=bash
# Bash completion for eagerd, eagerctl and eagerxs. Each function gets the command, the word being
# completed and the word before it.

_eagerd_words() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

# _eagerd_paths -f|-d WORD
_eagerd_paths() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen "$1" -- "$2")
}

_eagerd() {
    case $3 in
    -f) _eagerd_paths -f "$2" ;;
    -d) _eagerd_paths -d "$2" ;;
    -D) COMPREPLY=() ;;
    -k) _eagerd_words 'start graceful restart graceful-stop stop' "$2" ;;
    *) _eagerd_words '-f -d -D -k -X -t -M -S -L -v -V -h --help --version' "$2" ;;
    esac
}

# Prints the verb, if one stands before the cursor.
_eagerctl_verb() {
    local i
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        -[fdDr]) ((i++)) ;;
        -*) ;;
        *) echo "${COMP_WORDS[i]}" && return ;;
        esac
    done
}

_eagerctl() {
    local flags='-f -d -D -r -h -v --help --version'
    local verbs='reload rollback renew reopen stop status requests stacks top set reset alarm-test'
    COMPREPLY=()
    case $3 in
    -f) _eagerd_paths -f "$2" ;;
    -d | -r) _eagerd_paths -d "$2" ;;
    -D) ;;
    *)
        case $(_eagerctl_verb),$2 in
        stop,-* | stop,) _eagerd_words "$flags --json --now" "$2" ;;
        top,-*) _eagerd_words "$flags" "$2" ;;
        *,-*) _eagerd_words "$flags --json" "$2" ;;
        ,*) _eagerd_words "$verbs" "$2" ;;
        esac
        ;;
    esac
}

_eagerxs() {
    local flags='-a -c -g -i -q -n -o -f -d -r -I -D -L -l -S -Wc, -Wl, -pthread -h -v
        --watch --verbose --help --version'
    local variables='CC CXX CFLAGS PREFIX BINDIR SBINDIR INCLUDEDIR LIBDIR LIBEXECDIR SYSCONFDIR
        DATADIR TARGET VERSION'
    case $3,$2 in
    -[fo],*) _eagerd_paths -f "$2" ;;
    -[drIL],*) _eagerd_paths -d "$2" ;;
    -[nDl],*) COMPREPLY=() ;;
    -S,*)
        compopt -o nospace 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -W "$variables" -S = -- "$2")
        ;;
    *,-*)
        _eagerd_words "$flags" "$2"
        [[ ${COMPREPLY[*]} != -W?, ]] || compopt -o nospace 2>/dev/null
        ;;
    *)
        if [[ " ${COMP_WORDS[*]} " == *" -q "* ]]; then
            _eagerd_words "$variables" "$2"
        else
            _eagerd_paths -f "$2"
        fi
        ;;
    esac
}

complete -F _eagerd eagerd
complete -F _eagerctl eagerctl
complete -F _eagerxs eagerxs
