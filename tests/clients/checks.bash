# shellcheck shell=bash
# What the shell scripts share.
set -euo pipefail

server=(-h 127.0.0.1 -p "${KVD_PORT:?}")

cli() {
    redis-cli "${server[@]}" "$@"
}

# Usage: expect TEXT GLOB
expect() {
    # shellcheck disable=SC2053 # the glob is meant
    [[ $1 == $2 ]] && return
    printf 'Line %s expected:\n%s\nIt got:\n%s\n' "${BASH_LINENO[0]}" "$2" "$1" >&2
    exit 1
}
