#!/bin/sh
case ${1-} in
-i | -I) echo "$QUORATE_ADDRESS" ;;
'' | -*) echo "$QUORATE_HOSTNAME" ;;
*) echo 'Skipped in the sandbox: setting the host name' ;;
esac
