#!/bin/sh
# All machines share the host's 127.0.0.1. This file leads the stable ports to the ones that this machine has there.
ports=$QUORATE_ROOT/run/sandbox/ports
[ ! -e "$ports" ] || set -- "$@" --config "$ports"
PATH=$QUORATE_REAL_PATH
exec curl "$@"
