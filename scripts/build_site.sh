#!/bin/sh
# Builds the published site into $1, from every folder under leaderboards/.
# A folder with a file `page`, which holds a title, gets a page of its own. The others share the front page.
set -eu
site=${1:?usage: scripts/build_site.sh FOLDER}
boards=$(dirname "$0")/../leaderboards

build_beside() {
    name=$1
    shift
    adaptdel-bench leaderboard "$@" --out "$site/$name" --link "Main leaderboard=../index.html" >/dev/null
}

build_beside substitutions "$boards/linear" --operations sub
set -- --link "Deletion against masking=substitutions/index.html"
for suite in "$boards"/*/suite.toml; do
    folder=$(dirname "$suite")
    if [ -f "$folder/page" ]; then
        build_beside "$(basename "$folder")" "$folder" $(cat "$folder/options" 2>/dev/null || true)
        set -- "$@" --link "$(cat "$folder/page")=$(basename "$folder")/index.html"
    else
        set -- "$@" "$folder"
    fi
done
adaptdel-bench leaderboard "$@" --out "$site" >/dev/null
