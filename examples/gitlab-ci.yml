# Save as .gitlab-ci.yml. The jobs sign in by OIDC: see docs/security.md.
# Set DRIFTLOG_URL as a CI/CD variable, and TOOLS_IMAGE to an image that has terraform and driftlog.
variables:
  DRIFTLOG_STACK: $CI_PROJECT_PATH/main # With driftlog as the backend, the name in its address.
  TF_HTTP_USERNAME: ci
  FF_USE_NEW_BASH_EVAL_STRATEGY: "true" # Without it, a runner may report exit 2 as 1.

default:
  image: { name: $TOOLS_IMAGE, entrypoint: [""] } # Such images start their tool, and a job needs a shell.
  id_tokens:
    DRIFTLOG_TOKEN: { aud: $DRIFTLOG_URL }
  before_script:
    - DRIFTLOG_TOKEN="$(driftlog token print)"
    - TF_HTTP_PASSWORD="$DRIFTLOG_TOKEN" terraform init -input=false
  artifacts:
    when: always
    paths: [result.md]

plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - driftlog plan --markdown result.md -- -input=false -lock=false

apply:
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: terraform # Set its process mode to oldest_first, or an older commit may be applied last.
  script:
    - driftlog apply --markdown result.md --auto-approve -- -input=false
  allow_failure:
    exit_codes: 2 # It applied, but did not converge: a warning. Remove this to fail the pipeline.

check:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - driftlog check --markdown result.md -- -input=false
