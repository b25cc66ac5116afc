#!/bin/bash
# eth0 has the default route. A machine with a public address has that on eth0, and its other address on eth1. The real
# host's 127.0.0.1 is not the machine's to bind.
read -ra addresses <<<"${QUORATE_PUBLIC_ADDRESS-} $QUORATE_ADDRESS"
case " $* " in
*' add '* | *' del '* | *' set '*) echo "Skipped in the sandbox: ip $1" && exit ;;
*' -6 '* | *' scope host '* | *' to '*:*) exit 0 ;;
*' route '*) echo "default dev eth0 src ${addresses[0]}" && exit ;;
esac

number() {
  local IFS=.
  # shellcheck disable=SC2086
  set -- $1
  echo $(($1 << 24 | $2 << 16 | $3 << 8 | $4))
}

device='' network=0.0.0.0 bits=0
[[ " $* " =~ \ dev\ ([^ ]+) ]] && device=${BASH_REMATCH[1]}
[[ " $* " =~ \ to\ ([0-9.]+)/([0-9]+) ]] && network=${BASH_REMATCH[1]} bits=${BASH_REMATCH[2]}
for index in "${!addresses[@]}"; do
  [[ ${device:-eth$index} == "eth$index" ]] || continue
  ((($(number "${addresses[index]}") ^ $(number "$network")) >> (32 - bits))) ||
    echo "$((index + 2)): eth$index    inet ${addresses[index]}/32 scope global eth$index"
done
