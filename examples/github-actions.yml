# Save as .github/workflows/terraform.yml. The job signs in by OIDC: see docs/security.md.
name: terraform

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 6 * * *"

permissions: { contents: read, id-token: write, pull-requests: write }
concurrency: terraform-${{ github.ref }}-${{ github.event_name }}

env:
  DRIFTLOG_URL: ${{ vars.DRIFTLOG_URL }}
  DRIFTLOG_PACKAGE: ${{ vars.DRIFTLOG_PACKAGE }} # driftlog's wheel, or its git+https:// URL
  DRIFTLOG_STACK: ${{ github.repository }}/main # With driftlog as the backend, the name in its address.
  TF_HTTP_USERNAME: ci

jobs:
  terraform:
    # A pull request from a fork gets no OIDC token, and cannot be commented on.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with: { terraform_wrapper: false }
      - run: pipx install "$DRIFTLOG_PACKAGE"
      - run: TF_HTTP_PASSWORD="$(driftlog token print)" terraform init -input=false

      - if: github.event_name == 'pull_request'
        run: driftlog plan --markdown "$RUNNER_TEMP/result.md" -- -input=false -lock=false
      - if: github.event_name == 'push'
        run: driftlog apply --markdown "$RUNNER_TEMP/result.md" --auto-approve -- -input=false
      - if: github.event_name == 'schedule'
        run: driftlog check --markdown "$RUNNER_TEMP/result.md" -- -input=false

      - name: Step summary and pull request comment
        if: always()
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: |
          [ -s "$RUNNER_TEMP/result.md" ] || exit 0
          cat "$RUNNER_TEMP/result.md" >> "$GITHUB_STEP_SUMMARY"
          [ -z "$PULL_REQUEST" ] || gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/result.md" \
            --edit-last --create-if-none
