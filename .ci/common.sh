# shellcheck shell=bash
# Sourced by each script here: goes to the checkout, finds the tools, and cleans up at exit.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools=${XDG_CACHE_HOME:-$HOME/.cache}/workqueue-ci
PATH=$tools/grpcurl/bin:$tools/deploy/bin:$tools/promtool:$tools/node/node_modules/.bin:$tools/venv/bin:$PATH
# A developer's own settings must not point a check at their server or database.
unset "${!WORKQUEUE_@}"

scratch=$(mktemp -d)
server_pid=
trap 'jobs -p | xargs -r kill -KILL 2>/dev/null || true; wait 2>/dev/null; rm -rf "$scratch"' EXIT

step() {
  echo "==> $*"
  "$@"
}

fail() {
  echo "$0: $*" >&2
  exit 1
}

target_directory() {
  cargo metadata --no-deps --format-version 1 | jq -r .target_directory
}

# start_server BINARY: serves from an empty folder, on a free port, and sets $address.
start_server() {
  server_folder=$(mktemp -d -p "$scratch")
  address=127.0.0.1:0
  restart_server "$1"
}

# restart_server BINARY: serves the last server's data, at its address.
restart_server() {
  local log=$server_folder/log
  : >"$log"
  (cd "$server_folder" && exec "$1" serve --listen "$address" 2>>"$log") &
  server_pid=$!
  await_server "$log"
}

# await_server LOG: waits until $server_pid listens, and sets $address.
await_server() {
  for _ in {1..300}; do
    address=$(grep -oP 'listening on \K127\.0\.0\.1:\d+' "$1") && return
    kill -0 "$server_pid" 2>/dev/null || break
    sleep 0.1
  done
  fail "the server did not start: $(cat "$1")"
}

stop_server() {
  if [ -n "$server_pid" ] && kill "$server_pid" 2>/dev/null; then
    wait "$server_pid" || true
  fi
  server_pid=
}

# call SERVICE/METHOD JSON
call() {
  grpcurl -plaintext -max-time 30 -H "authorization: Bearer ${WORKQUEUE_API_KEY:-}" \
    -d "$2" "$address" "workqueue.v1.$1"
}

# Copies the files that git knows to $scratch and generates the gRPC code there, which keeps the
# checkout clean. Node.js finds packages only in a folder above the importing file.
generate_clients() {
  git ls-files -z --cached --others --exclude-standard .ci benches examples proto |
    tar --null --ignore-failed-read -cT - | tar -xC "$scratch"
  ln -s "$tools/node/node_modules" "$scratch/node_modules"
  "$scratch/examples/python/generate"
  "$scratch/examples/go/generate"
  env -C "$scratch/examples/typescript" buf generate
  env -C "$scratch/.ci/connect" buf generate
  mkdir -p "$scratch/gopath/src/example.com"
  mv "$scratch/examples/go" "$scratch/gopath/src/example.com/invoices"
}

# Debian's Go libraries are a GOPATH, not modules.
debian_go() {
  GO111MODULE=off GOPATH=$scratch/gopath:/usr/share/gocode /usr/bin/go "$@"
}
