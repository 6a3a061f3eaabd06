#!/usr/bin/env bash
# redis-benchmark's whole default suite, and then the marks that it must leave. Speed is not judged.
# shellcheck source=tests/clients/checks.bash
source "$(dirname "$0")/checks.bash"

benchmark() {
    redis-benchmark "${server[@]}" --csv -c 10 "$@" 2>&1
}

report=$(benchmark -n 500)
expect "$report" '"test","rps"*"PING_INLINE"*"ZPOPMIN"*"LRANGE_600*"MSET*'
expect "$(grep -ciE 'warning|error' <<<"$report")" 0
expect "$(cli GET counter:__rand_int__)" 500
expect "$(cli LLEN mylist)" 500

expect "$(cli FLUSHALL)" OK
benchmark -n 16000 -P 16 -r 100 -d 300 -t set,lpush
expect "$(cli DBSIZE)" 101
expect "$(cli STRLEN key:000000000042)" 300
expect "$(cli LLEN mylist)" 16000
