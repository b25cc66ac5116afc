#!/bin/sh
# One interface with one address. The real host's 127.0.0.1 is not the machine's to bind.
case " $* " in
*' add '* | *' del '* | *' set '*) echo "Skipped in the sandbox: ip $1" ;;
*' -6 '* | *' scope host '*) ;;
*' route '*) echo "default dev eth0 src $QUORATE_ADDRESS" ;;
*) echo "2: eth0    inet $QUORATE_ADDRESS/32 scope global eth0" ;;
esac
