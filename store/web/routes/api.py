"""The routes that upload runs and read the projections."""

import asyncio

from aiohttp import web

from store.contract.fixes import FixReport
from store.service.fields import OneStack
from store.service.overview import digest, runs, stacks
from store.service.recording import applies, copies, fixes, known, plans, schemas, sources
from store.service.states import history, outputs, planned_changes, resources, rollback, search, version_diff, versions
from store.service.triage import findings, muting, report, suppressed
from store.web.context import ApiRequest
from store.web.parameters import from_query
from store.web.routing import STATE_FILE, TAKES, TAKES_ID, Route, endpoint, judging, reading, uploading

_PLAN = "The output of `terraform show -json PLANFILE`."


async def pull_version(call: ApiRequest) -> web.Response:
    reference, wanted = call.request.match_info["id"], from_query(call.request, OneStack)
    body = await asyncio.to_thread(resources.pull_version, call.store, call.by, reference, wanted)
    return web.Response(body=body, content_type="application/json")


ROUTES = [
    judging("/v1/plans", "Record a plan and judge it.", plans.record_plan, plans.PlanDetails, _PLAN),
    endpoint(
        "GET",
        "/v1/plans/{id}",
        "A plan's reply, with its warnings as of now.",
        plans.get_plan,
        TAKES_ID.query(OneStack),
        ("read", "record"),
    ),
    endpoint(
        "GET",
        "/v1/plans/{id}/changes",
        "What a plan would do, by resource and attribute, redacted.",
        planned_changes.list_planned_changes,
        TAKES_ID.query(planned_changes.ChangesQuery),
        ("read", "record"),
    ),
    judging("/v1/refreshes", "Record a refresh-only plan.", plans.record_refresh, plans.PlanDetails, _PLAN),
    uploading(
        "/v1/applies",
        "Record an apply.",
        applies.record_apply,
        applies.ApplyDetails,
        "The output of `terraform apply -json`, or nothing if `status` is given.",
    ),
    uploading(
        "/v1/states",
        "Record a copy of a state that lives in another backend.",
        copies.record_copy,
        OneStack,
        "The output of `terraform state pull` or `terraform show -json`.",
    ),
    uploading(
        "/v1/schemas",
        "Record provider schemas.",
        schemas.record_schemas,
        schemas.WithProviders,
        "The output of `terraform providers schema -json`.",
    ),
    uploading(
        "/v1/sources",
        "Store the facts of a source, for a plan to name.",
        sources.record_source,
        OneStack,
        "References, calls and lines, as `driftlog plan` reads them from the HCL.",
    ),
    reading("/v1/schemas", "The provider versions that need no upload.", schemas.list_schemas, OneStack, ("record",)),
    reading("/v1/known", "What a run of the stack need not upload.", known.get_known, OneStack, ("record",)),
    reading("/v1/stacks", "Each stack's status.", stacks.list_stacks, stacks.StackQuery),
    endpoint(
        "PUT",
        "/v1/stacks",
        "Change a stack's settings.",
        stacks.configure_stack,
        TAKES.query(OneStack).body(stacks.SettingsChange),
        ("record",),
    ),
    reading(
        "/v1/runs", "Refreshes, plans and applies, newest first.", runs.list_runs, runs.RunQuery, ("read", "record")
    ),
    reading("/v1/digest", "What happened from a time until now.", digest.get_digest, digest.DigestQuery),
    reading("/v1/findings", "Findings, open ones by default.", findings.list_findings, findings.FindingQuery),
    endpoint("GET", "/v1/findings/{id}", "One finding.", findings.get_finding, TAKES_ID, ("read",)),
    endpoint(
        "GET", "/v1/findings/{id}/report", "A finding as a bug report.", report.get_bug_report, TAKES_ID, ("read",)
    ),
    endpoint(
        "POST",
        "/v1/fixes",
        "Record that a plan proved or refuted a remedy.",
        fixes.record_fix,
        TAKES.query(OneStack).body(FixReport, fixes.MAX_REPORT_BYTES),
        ("record",),
    ),
    reading(
        "/v1/suppressed",
        "What each stack's last examined plan left out as noise.",
        suppressed.list_suppressed,
        suppressed.SuppressedQuery,
    ),
    endpoint(
        "POST",
        "/v1/mutes",
        "Mute findings.",
        muting.mute_findings,
        TAKES.body(muting.Selection),
        ("record",),
        status=201,
    ),
    endpoint(
        "POST",
        "/v1/accepts",
        "Accept findings as they are.",
        muting.accept_findings,
        TAKES.body(muting.Selection),
        ("record",),
        status=201,
    ),
    reading("/v1/mutes", "The mutes and acceptances in force.", muting.list_mutes, muting.MuteQuery),
    endpoint(
        "DELETE", "/v1/mutes/{id}", "Lift a mute or an acceptance.", muting.lift_mute, TAKES_ID, ("record",), status=204
    ),
    reading("/v1/resources", "Resources, redacted.", resources.list_resources, resources.ResourceQuery),
    reading("/v1/outputs", "Outputs, redacted.", resources.list_outputs, resources.MomentQuery, ("read", "outputs")),
    reading(
        "/v1/history", "Each change to one resource, newest first.", history.resource_history, history.HistoryQuery
    ),
    reading("/v1/search", "Current resources of every stack, by what they hold.", search.search, search.SearchQuery),
    endpoint(
        "GET",
        "/outputs/{stack:(?s:.*)}",
        "A state with the real outputs and no resources, for `terraform_remote_state`.",
        outputs.outputs_state,
        TAKES_ID,
        ("outputs", "state:read"),
    ),
    reading("/v1/versions", "State versions, newest first.", versions.list_versions, versions.VersionQuery),
    endpoint(
        "GET",
        "/v1/versions/{id}",
        "One version, redacted.",
        resources.get_version,
        TAKES_ID.query(OneStack),
        ("read",),
    ),
    Route(
        "GET",
        "/v1/versions/{id}/state",
        ("state:read",),
        "One version, byte for byte.",
        pull_version,
        OneStack,
        reply=STATE_FILE,
    ),
    reading("/v1/diff", "How two versions differ, redacted.", version_diff.diff_versions, version_diff.DiffQuery),
    endpoint(
        "POST",
        "/v1/rollbacks",
        "Make an earlier version the state again.",
        rollback.roll_back,
        TAKES.query(rollback.Rollback),
        ("state:write",),
    ),
]
