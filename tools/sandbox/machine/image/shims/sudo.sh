#!/bin/sh
# The machine's files belong to the sandbox's user, so there is nobody to become.
exec env -- "$@"
