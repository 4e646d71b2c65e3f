# For Atlantis's server-side configuration (--repo-config). The server needs driftlog on its PATH, and DRIFTLOG_URL
# and DRIFTLOG_TOKEN in its environment.
#
# This is for state that stays in its backend. With driftlog as the backend, drop the two `env` steps and give the
# server TF_HTTP_USERNAME and TF_HTTP_PASSWORD too.
workflows:
  default:
    plan:
      steps:
        - env:
            name: DRIFTLOG_STACK
            command: echo "$BASE_REPO_NAME/$REPO_REL_DIR" | sed 's|/\.$||'
        - init
        - run: '[ "$WORKSPACE" = default ] || terraform workspace select -or-create "$WORKSPACE"'
        - run: driftlog plan -- -input=false -no-color -out="$PLANFILE"
    apply:
      steps:
        - env:
            name: DRIFTLOG_STACK
            command: echo "$BASE_REPO_NAME/$REPO_REL_DIR" | sed 's|/\.$||'
        - run: driftlog apply -- -no-color "$PLANFILE"
