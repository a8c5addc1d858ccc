#!/usr/bin/env bash
# Runs a command with promtool, grpcurl and docker-compose on its PATH. Those that are missing go into .cache/tools.
set -euo pipefail
home="$(cd "$(dirname "$0")/../.." && pwd)/.cache/tools"
export PATH=$PATH:$home/bin

if ! command -v docker-compose >/dev/null; then
    micromamba create --yes --quiet --prefix "$home/compose" --channel conda-forge docker-compose
    mkdir -p "$home/bin"
    ln -sf "$(find "$home/compose" -name docker-compose -type f -perm -u+x -print -quit)" "$home/bin/"
fi
if ! command -v grpcurl >/dev/null; then
    micromamba create --yes --quiet --prefix "$home/grpcurl" --channel conda-forge grpcurl
    mkdir -p "$home/bin"
    ln -sf "$home/grpcurl/bin/grpcurl" "$home/bin/"
fi
if ! command -v promtool >/dev/null; then
    # Unpacked, because installing Debian's package would start a Prometheus.
    mkdir -p "$home/bin" "$home/prometheus"
    (cd "$home/prometheus" && apt-get download -qq prometheus && dpkg -x prometheus_*.deb . && rm prometheus_*.deb)
    ln -sf "$home/prometheus/usr/bin/promtool" "$home/bin/"
fi
exec "$@"
