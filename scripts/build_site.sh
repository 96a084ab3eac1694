#!/bin/sh
# Builds the published site into $1: every folder under leaderboards/, with the studies on pages of their own.
set -eu
site=${1:?usage: scripts/build_site.sh FOLDER}
boards=$(dirname "$0")/../leaderboards
set --
for suite in "$boards"/*/suite.toml; do
    folder=$(dirname "$suite")
    case $(basename "$folder") in
        sweep | calibration | noise-training) adaptdel-bench leaderboard "$folder" --out "$site/$(basename "$folder")" >/dev/null ;;
        *) set -- "$@" "$folder" ;;
    esac
done
adaptdel-bench leaderboard "$@" --out "$site" >/dev/null
