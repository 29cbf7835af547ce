#!/bin/sh
# Starts three local nodes, and shows records going in and coming out.
set -e
dir=keelson-data/demo
keelson() {
  echo "\$ keelson $*" >&2
  node dist/src/cli/keelson.cjs "$@"
}

keelson cluster up --nodes 3 --dir "$dir"
topic=greetings-$(date +%s)
keelson topic create "$topic" --partitions 1 --replicas 3 --dir "$dir"
printf 'hello\nfrom three disks\n' | keelson produce "$topic" --dir "$dir"
keelson consume "$topic" --exit-at-end --dir "$dir"
echo "The cluster is still running. Stop it with: npx keelson cluster down --dir $dir" >&2
