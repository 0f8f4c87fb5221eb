# Runs the tests named in the arguments, or all of them.
for file in lib/*.sh; do . "./$file"; done

failed=0
expect() {
    want=$1
    shift
    got=$("$@")
    if [ "$got" = "$want" ]; then
        echo "ok - $*"
    else
        echo "not ok - $*: wanted '$want', got '$got'"
        failed=1
    fi
}

[ $# -gt 0 ] || set -- tests/*.sh
for file in "$@"; do . "./$file"; done
exit $failed
