#!/bin/bash
# Hands this command to the sandbox, which answers with a line that has an exit code and a message, and then with the
# output. A command that reads its input hands that over as a last argument.
if [[ $0 == */iptables-restore ]]; then
  IFS= read -rd '' input
  set -- "$@" "$input"
fi
exec 3<>"/dev/tcp/$QUORATE_ADDRESS/$QUORATE_SHIM_PORT" || exit
printf '%s\0' "$QUORATE_SHIM_TOKEN" "$#" "${0##*/}" "$@" >&3
read -r code message <&3 || exit
[[ -z $message ]] || echo "${0##*/}: $message" >&2
IFS= read -rd '' output <&3
printf %s "$output"
exit "$code"
