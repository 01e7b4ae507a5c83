#!/usr/bin/env bash
# Usage: scripts/lib/build_ahead.sh FAMILY...
# Builds for those CPU families, as scripts/lib/needs.sh would. It is a program, so that it can be
# given a priority of its own.
set -euo pipefail
source "$(dirname "$0")/common.sh"
source "$root/scripts/lib/background.sh"
source "$root/scripts/lib/sources.sh"

for family; do
    in_background build_preset "$family" -DTARRY_TESTS=ON
done
wait_for_background
