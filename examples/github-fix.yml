# Save as .github/workflows/fix.yml. The job signs in by OIDC: see docs/security.md.
# In the repository's settings, allow GitHub Actions to create pull requests. One that GITHUB_TOKEN opens starts no
# workflow, so close and reopen it to get its plan, or use an app's token.
name: fix

on:
  schedule:
    - cron: "47 6 * * *"
  workflow_dispatch:
    inputs:
      finding:
        description: A finding's ID. Naming one also allows adopting or ignoring its change.

permissions: { contents: write, id-token: write, pull-requests: write }
concurrency: fix

env:
  DRIFTLOG_URL: ${{ vars.DRIFTLOG_URL }}
  DRIFTLOG_PACKAGE: ${{ vars.DRIFTLOG_PACKAGE }} # driftlog's wheel, or its git+https:// URL
  DRIFTLOG_STACK: ${{ github.repository }}/main # With driftlog as the backend, the name in its address.
  TF_HTTP_USERNAME: ci

jobs:
  fix:
    # The check is on record, so it has to be of the branch that is applied.
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with: { terraform_wrapper: false }
      - run: pipx install "$DRIFTLOG_PACKAGE"
      - run: TF_HTTP_PASSWORD="$(driftlog token print)" terraform init -input=false

      - name: Prove and write the fixes
        env:
          FINDING: ${{ inputs.finding }}
        run: |
          [[ "$FINDING" =~ ^[0-9a-f]*$ ]] || { echo "That is not a finding's ID." >&2; exit 1; }
          # It exits 2 if some findings are left, and the others still have their patch.
          driftlog fix --write --json ${FINDING:+"$FINDING"} -- -input=false > "$RUNNER_TEMP/fix.json" || [ $? = 2 ]

      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        shell: bash
        run: |
          result() { jq "$@" "$RUNNER_TEMP/fix.json"; }
          [ "$(result .written)" = true ] || exit 0
          [ "$(result 'any(.findings[]; .status == "unproved")')" = false ] ||
            { echo "No plan can prove this edit. Run driftlog fix yourself, and review it." >&2; exit 1; }
          result -j '.files[] + "\u0000"' | git --literal-pathspecs add --pathspec-from-file=- --pathspec-file-nul

          # One patch gets one pull request, even if that one was closed.
          branch="driftlog/fix-$(git diff --cached | git patch-id --stable | cut -c1-12)"
          earlier="$(gh pr list --head "$branch" --state all --json number --jq length)"
          [ "$earlier" = 0 ] || exit 0

          # Indented lines are code in Markdown, so a name or a value cannot become a link or a mention.
          {
            printf 'With this patch, a plan no longer showed the findings marked as fixed. Nothing was applied.\n\n'
            result -r '.findings[] | "\(.status): \(.address) \(.path) (\(.cause), finding \(.id))",
              "  " + (.summary // empty, .reasons[]) | "    " + gsub("[[:cntrl:]]"; " ")'
          } > "$RUNNER_TEMP/body.md"
          title="Fix drift in $DRIFTLOG_STACK"
          git -c user.name=driftlog -c user.email=driftlog@users.noreply.github.com commit --quiet --message "$title"
          git push --quiet --force origin "HEAD:refs/heads/$branch"
          gh pr create --base main --head "$branch" --title "$title" --body-file "$RUNNER_TEMP/body.md"
