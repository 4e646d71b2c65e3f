"""Where a run comes from: its commit, its CI job, and whether that job is a pull request's."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

_COMMITS = (
    "GITHUB_SHA",
    "CI_COMMIT_SHA",
    "HEAD_COMMIT",
    "BUILDKITE_COMMIT",
    "CIRCLE_SHA1",
    "BITBUCKET_COMMIT",
    "BUILD_SOURCEVERSION",
    "GIT_COMMIT",
)
_LINKS = (
    "{DRIFTLOG_RUN_URL}",
    "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}",
    "{CI_JOB_URL}",
    "{PULL_URL}",
    "{BUILDKITE_BUILD_URL}",
    "{CIRCLE_BUILD_URL}",
    "{BITBUCKET_GIT_HTTP_ORIGIN}/pipelines/results/{BITBUCKET_BUILD_NUMBER}",
    "{SYSTEM_COLLECTIONURI}{SYSTEM_TEAMPROJECTID}/_build/results?buildId={BUILD_BUILDID}",
    "{BUILD_URL}",
)
_PULL_REQUESTS = (
    "CI_MERGE_REQUEST_IID",
    "CI_EXTERNAL_PULL_REQUEST_IID",
    "PULL_NUM",
    "BUILDKITE_PULL_REQUEST",
    "CIRCLE_PULL_REQUEST",
    "BITBUCKET_PR_ID",
    "SYSTEM_PULLREQUEST_PULLREQUESTID",
    "CHANGE_ID",
)
_GITHUB_PULL_REQUESTS = ("pull_request", "merge_group")


def commit(folder: Path, env: Mapping[str, str]) -> str | None:
    """What is checked out, which is not always what started the job."""
    try:
        command = ["git", "rev-parse", "--verify", "HEAD"]
        git = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return next((env[name] for name in _COMMITS if env.get(name)), None)
    return git.stdout.strip()


def link(env: Mapping[str, str]) -> str | None:
    present = {name: value for name, value in env.items() if value}
    for template in _LINKS:
        try:
            return template.format_map(present)
        except KeyError:
            continue
    return None


def is_pull_request(env: Mapping[str, str]) -> bool:
    on_github = env.get("GITHUB_EVENT_NAME", "").startswith(_GITHUB_PULL_REQUESTS)
    return on_github or any(env.get(name, "") not in ("", "false") for name in _PULL_REQUESTS)
