#!/usr/bin/env bash
# Runs a command with KEEPLINE_TEST_DATABASE_URL set to a throwaway cluster of the system's Postgres.
#
#   tests/deploy/with-postgres.sh [--pgbouncer] COMMAND...
#
# --pgbouncer puts PgBouncer in transaction mode in front of it. POSTGRES_BIN chooses the Postgres.
# PGBOUNCER_IGNORES lists the startup parameters that PgBouncer drops instead of refusing.
set -euo pipefail

pooled=false
if [[ ${1-} == --pgbouncer ]]; then
    pooled=true
    shift
fi
if (($# == 0)); then
    echo "usage: $0 [--pgbouncer] COMMAND..." >&2
    exit 2
fi
bin=${POSTGRES_BIN:-/usr/lib/postgresql/15/bin}
if [[ ! -x $bin/initdb ]]; then
    echo "$bin has no initdb: install postgresql-15, or set POSTGRES_BIN" >&2
    exit 1
fi
if $pooled && ! pgbouncer=$(PATH=$PATH:/usr/sbin command -v pgbouncer); then
    echo "pgbouncer is not installed" >&2
    exit 1
fi

folder=$(mktemp -d -t keepline-postgres.XXXXXX)
# Each running server's process id, and the signal that stops it at once.
declare -A servers=()
finish() {
    for server in "${!servers[@]}"; do
        kill "-${servers[$server]}" "$server" 2>/dev/null || true
        wait "$server" 2>/dev/null || true
    done
    rm -rf "$folder"
}
trap finish EXIT
trap 'exit 130' INT TERM

# Neither server runs as root.
as_owner=(env)
if ((EUID == 0)); then
    chown nobody "$folder"
    as_owner=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# start SIGNAL COMMAND... starts a server that listens on $port. Job control keeps Ctrl-C from it.
start() {
    local signal=$1
    shift
    set -m
    (cd "$folder" && exec "${as_owner[@]}" "$@") </dev/null >>"$folder/log" 2>&1 &
    servers[$!]=$signal
    set +m
    for _ in {1..300}; do
        "$bin/pg_isready" --quiet --host 127.0.0.1 --port "$port" --username keepline --dbname postgres && return
        kill -0 "$!" 2>/dev/null || break
        sleep 0.1
    done
    cat "$folder/log" >&2
    exit 1
}

password=$(python3 -c 'import secrets; print(secrets.token_hex(16))')
echo "$password" >"$folder/password"
(cd "$folder" && "${as_owner[@]}" "$bin/initdb" data --username keepline --pwfile password --auth scram-sha-256 \
    --encoding UTF8 --no-locale --no-sync >/dev/null)
port=$(free_port)
start QUIT "$bin/postgres" -D data -h 127.0.0.1 -p "$port" -k '' -c max_connections=300

if $pooled; then
    upstream=$port
    port=$(free_port)
    echo "\"keepline\" \"$password\"" >"$folder/users"
    # Round robin moves a client between server connections, so that any reliance on one of them shows.
    cat >"$folder/pgbouncer.ini" <<INI
[databases]
* = host=127.0.0.1 port=$upstream

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
auth_user = keepline
pool_mode = transaction
default_pool_size = 8
max_client_conn = 500
server_round_robin = 1
ignore_startup_parameters = ${PGBOUNCER_IGNORES-}
INI
    # PgBouncer may have no handler for QUIT, which a background job starts out ignoring.
    start KILL "$pgbouncer" pgbouncer.ini
fi

KEEPLINE_TEST_DATABASE_URL="postgresql://keepline:$password@127.0.0.1:$port/postgres" "$@"
