"""The routes that upload runs and read the projections."""

from store.service import applies, copies, findings, plans, report, resources, runs, schemas, sources, stacks, versions
from store.service.fields import OneStack
from store.web.routing import acting, reading, uploading

_PLAN = "The output of `terraform show -json PLANFILE`."

ROUTES = [
    uploading("/v1/plans", "Record a plan and judge it.", plans.record_plan, plans.PlanDetails, _PLAN),
    uploading("/v1/refreshes", "Record a refresh-only plan.", plans.record_refresh, plans.PlanDetails, _PLAN),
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
    reading("/v1/stacks", "How each stack stands.", stacks.list_stacks, stacks.StackQuery),
    acting(
        "PUT",
        "/v1/stacks",
        "Set which variables do not count when plans are compared.",
        stacks.configure_stack,
        scopes=("record",),
        query=OneStack,
        body=stacks.StackSettings,
    ),
    reading(
        "/v1/runs", "Refreshes, plans and applies, newest first.", runs.list_runs, runs.RunQuery, ("read", "record")
    ),
    reading("/v1/findings", "Findings, open ones by default.", findings.list_findings, findings.FindingQuery),
    acting("GET", "/v1/findings/{id}", "One finding.", findings.get_finding, scopes=("read",)),
    acting("GET", "/v1/findings/{id}/report", "A finding as a bug report.", report.bug_report, scopes=("read",)),
    reading("/v1/resources", "Resources, redacted.", resources.list_resources, resources.ResourceQuery),
    reading("/v1/outputs", "Outputs, redacted.", resources.list_outputs, resources.MomentQuery, ("read", "outputs")),
    reading("/v1/versions", "State versions, newest first.", versions.list_versions, versions.VersionQuery),
]
