#!/bin/sh
echo "Skipped in the sandbox: ${0##*/}"
