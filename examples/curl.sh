#!/usr/bin/env bash
# Plan, apply and plan again, with curl as the only client. Run it in an initialised folder of a git repository, with
# DRIFTLOG_URL, DRIFTLOG_TOKEN and DRIFTLOG_STACK set. It applies without asking, and exits 2 unless the stack converged.
set -euo pipefail

scratch=$(mktemp -d) # Plans hold secrets.
trap 'rm -rf "$scratch"' EXIT
# A module may lie anywhere in the repository, and an edit may not be committed yet.
config=$({ git rev-parse 'HEAD^{tree}' && git diff HEAD; } | git hash-object --stdin)

send() {
  # The header comes from a file, so that the token is not in the process list.
  curl -sS --fail-with-body -H @<(echo "Authorization: Bearer $DRIFTLOG_TOKEN") --data-binary "@$1" \
    -w '\n' "$DRIFTLOG_URL/v1/$2?stack=$DRIFTLOG_STACK${3:+&$3}"
}

plan() {
  terraform plan -input=false -out="$scratch/plan"
  terraform show -json "$scratch/plan" >"$scratch/plan.json"
  send "$scratch/plan.json" plans "config=$config" | tee "$scratch/reply"
}

plan
# To a file first: a daemon that is away must not break the pipe of a running apply.
applied=0
terraform apply -json "$scratch/plan" | tee "$scratch/apply.jsonl" || applied=$?
send "$scratch/apply.jsonl" applies
plan

[ "$applied" = 0 ] || exit 1
grep -q '"verdict":"converged"' "$scratch/reply" || exit 2
