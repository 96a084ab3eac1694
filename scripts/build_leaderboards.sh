#!/bin/sh
# Rebuilds the tables and main plots of every folder under leaderboards/, from its records alone.
# A file `options` there may hold flags for `leaderboard`.
set -eu
cd "$(dirname "$0")/.."
for suite in leaderboards/*/suite.toml; do
    folder=$(dirname "$suite")
    options=$(cat "$folder/options" 2>/dev/null || true)
    "${BIN:-.venv/bin}/adaptdel-bench" leaderboard "$folder" --out "$folder/leaderboard" $options >/dev/null
done
