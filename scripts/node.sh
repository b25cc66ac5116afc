#!/bin/sh
# `node`, for the scripts in package.json: does the set-up, development tools included, then runs a new enough Node.
set -eu

# Exported so that a launcher started by a test or a benchmark uses the same Node.
QUORATE_NODE=$(node "$(dirname -- "$0")/../lib/setup/prepare.js" --development </dev/null)
export QUORATE_NODE
exec "$QUORATE_NODE" "$@"
