# For Atlantis's server-side configuration (--repo-config). The server needs driftlog on its PATH, and DRIFTLOG_URL
# and DRIFTLOG_TOKEN in its environment.
#
# This is for state that stays in its backend. With driftlog as the backend, or with a `cloud` block, drop the two
# DRIFTLOG_STACK steps, and give the server the backend's credentials for `init`.
workflows:
  default:
    plan:
      steps:
        - &stack
          env:
            name: DRIFTLOG_STACK
            command: echo "$BASE_REPO_NAME/$REPO_REL_DIR" | sed 's|/\.$||'
        # The project's own distribution and version, which Atlantis has downloaded under such a name.
        - &tool
          env:
            name: DRIFTLOG_TERRAFORM
            command: |
              case "$ATLANTIS_TERRAFORM_DISTRIBUTION" in *tofu) tool=tofu ;; *) tool=terraform ;; esac
              command -v "$tool$ATLANTIS_TERRAFORM_VERSION" || command -v "$tool"
        - init
        - run: |
            [ "$("$DRIFTLOG_TERRAFORM" workspace show)" = "$WORKSPACE" ] ||
              "$DRIFTLOG_TERRAFORM" workspace select -or-create "$WORKSPACE"
        # Atlantis puts a backslash before each character of the comment's flags, and a comma between two flags.
        - run: |
            eval "set -- $(printf '%s,' "$COMMENT_ARGS" | sed -E 's/((\\.)*),/\1 /g')"
            [ ! -f "env/$WORKSPACE.tfvars" ] || set -- "$@" -var-file="env/$WORKSPACE.tfvars"
            driftlog plan -- -input=false -no-color -out="$PLANFILE" "$@"
    apply:
      steps:
        - *stack
        - *tool
        # Atlantis takes a plan file that is still there for a plan that is yet to be applied. Exit 2 has applied it.
        - run: |
            eval "set -- $(printf '%s,' "$COMMENT_ARGS" | sed -E 's/((\\.)*),/\1 /g')"
            code=0
            driftlog apply -- -input=false -no-color "$@" "$PLANFILE" || code=$?
            [ "$code" = 1 ] || rm -f "$PLANFILE"
            exit "$code"
