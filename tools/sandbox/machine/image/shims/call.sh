#!/bin/bash
# Hands this command to the sandbox, which answers with an exit code and a message.
exec 3<>"/dev/tcp/$QUORATE_ADDRESS/$QUORATE_SHIM_PORT" || exit
printf '%s\0' "$QUORATE_SHIM_TOKEN" "$#" "${0##*/}" "$@" >&3
read -r code message <&3 || exit
[[ -z $message ]] || echo "${0##*/}: $message" >&2
exit "$code"
