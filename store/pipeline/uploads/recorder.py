"""Turns what the tool did into uploads: schemas, the source's facts, copies of the state, plans and applies."""

import contextlib
import uuid
from dataclasses import dataclass
from functools import cached_property

import msgspec

from store.contract.findings import (
    Judgement,
)
from store.contract.stacks import Run
from store.contract.uploads import KnownStack, SchemaPage
from store.errors import ForbiddenError, NotFoundError, UnavailableError
from store.pipeline.source import origin
from store.pipeline.source.files import read_source
from store.pipeline.source.fingerprint import Fingerprint
from store.pipeline.tools.plan_file import PlanFile
from store.pipeline.tools.process import Finished
from store.pipeline.tools.tool import State, StateSerial, Tool, ToolError
from store.pipeline.uploads.client import Client, convert
from store.pipeline.uploads.spool import AWAY, QueuedUpload, UploadQueue


@dataclass(frozen=True)
class Intent:
    """This holds what a plan's JSON does not say about how it was made."""

    config: Fingerprint
    mode: str
    targeted: bool = False
    refresh: bool | None = True
    speculative: bool = False
    check: bool = False


@dataclass(frozen=True)
class RecordedPlan:
    file: PlanFile
    intent: Intent
    state: StateSerial | None
    key: str
    reverts: str | None = None  # The finding that applying it undoes, if it does nothing else.


class Recorder:
    """The recorder only queues uploads. Its caller says when they go."""

    def __init__(
        self, client: Client, uploads: UploadQueue, tool: Tool, stack: str, commit: str | None, *, is_backend: bool
    ) -> None:
        self._client = client
        self._uploads = uploads
        self._tool = tool
        self._stack = stack
        self._is_backend = is_backend
        self._schemas_settled = self._is_old_daemon = False
        self._copied: StateSerial | None = None
        self._pulled: State | None = None
        self._source_keys: dict[bytes, str] = {}
        self._origin = {
            "stack": stack,
            "run": str(uuid.uuid4()),
            "commit": origin.commit(tool.folder, tool.env) if commit is None else commit or None,
            "url": origin.link(tool.env),
        }

    @cached_property
    def known(self) -> KnownStack | None:
        """Returns what the daemon has of the stack, or None if it cannot say or is of an older release."""
        try:
            return convert(self._client.get("/v1/known", {"stack": self._stack}), KnownStack)
        except NotFoundError:
            self._is_old_daemon = True
        except (*AWAY, ForbiddenError):
            pass
        return None

    def look_at_state(self) -> State | None:
        """Returns the stored state ahead of the plan, which then need not pull it again."""
        self._pulled = self._tool.state()
        return self._pulled

    def plan(self, file: PlanFile, intent: Intent, after: str | None = None) -> RecordedPlan:
        providers = [f"{address}={version}" for address, version in sorted(file.provider_versions(self._tool).items())]
        self._add_schemas(providers)
        state = self._state_read_by(file)
        upload = QueuedUpload(
            "/v1/refreshes" if intent.mode == "refresh-only" else "/v1/plans",
            {
                **self._origin,
                **vars(intent),
                "config": str(intent.config),
                "digest": file.digest,
                "lineage": (state.lineage or None) if state else None,
                "serial": state.serial if state else None,
                "provider": providers,
            },
            file.json,
            {"source": self._add_source(file)} | ({"after": after} if after else {}),
        )
        return RecordedPlan(file, intent, state, self._uploads.add(upload))

    def try_token(self, file: PlanFile) -> None:
        """Send what little is known of a plan that cannot be read, so that a token that may not record is refused."""
        self._add_source(file)
        self._uploads.deliver(keep=False)

    def known_run(self, file: PlanFile) -> Run | None:
        """Returns the record of a saved plan, if the daemon has one."""
        with contextlib.suppress(*AWAY, ForbiddenError):
            self._uploads.catch_up()
            runs = [run for run in self._client.runs(self._stack, digest=file.digest) if run.kind != "apply"]
            return next((run for run in runs if run.kind == "plan"), runs[0] if runs else None)
        return None

    def adopt(self, file: PlanFile, intent: Intent, run: Run) -> RecordedPlan:
        return RecordedPlan(file, intent, self._state_read_by(file), self._uploads.adopt(run.id))

    def apply(self, plan: RecordedPlan, finished: Finished) -> str:
        state, body = self._pull()
        before = plan.state
        upload = QueuedUpload(
            "/v1/applies",
            {
                **self._origin,
                "status": None if finished.code == 0 else "failed",
                "lineage": (state and state.lineage) or (before and before.lineage) or None,
                "serial_before": before.serial if before else None,
                "serial_after": state.serial if state else None,
                "reverts": plan.reverts,
            },
            finished.output,
            {"plan": plan.key},
        )
        key = self._uploads.add(upload)
        self._add_copy(state, body)
        return key

    def judgement(self, plan: RecordedPlan) -> Judgement | None:
        return self._uploads.reply_to(plan.key, Judgement)

    def judgement_now(self, plan: RecordedPlan) -> Judgement:
        """Asks the daemon again, since someone may have accepted drift after the plan was made."""
        plan_id = self._uploads.id_of(plan.key)
        if plan_id is None:
            raise self._uploads.outage or UnavailableError("The daemon has no record of the plan.")
        return convert(self._client.get(f"/v1/plans/{plan_id}", {"stack": self._stack}), Judgement)

    def _state_read_by(self, file: PlanFile) -> StateSerial | None:
        version = file.state_version
        if version and (self._is_backend or version == self._copied):
            return version
        if version and self._daemon_has(version):
            return version
        stored, body = (
            (version, self._pulled.body) if self._pulled and self._pulled.version == version else self._pull()
        )
        self._add_copy(stored, body)
        return version or stored

    def _daemon_has(self, version: StateSerial) -> bool:
        """A spooled run may bring another copy first, and a state that lives in the daemon must refuse this one."""
        known = None if self._copied or self._uploads.has_backlog else self.known
        return (
            known is not None
            and not known.backend
            and (known.lineage, known.serial) == (version.lineage, version.serial)
        )

    def _pull(self) -> tuple[StateSerial | None, bytes]:
        try:
            state = self._tool.state()
        except ToolError as error:
            self._tool.reporter.warn(f"The record goes without the state. {error}")
            return None, b""
        return (state.version, state.body) if state else (StateSerial(), b"")

    def _add_copy(self, version: StateSerial | None, body: bytes) -> None:
        if body and not self._is_backend and version != self._copied:
            self._uploads.add(QueuedUpload("/v1/states", {"stack": self._stack}, body))
            self._copied = version

    def _add_source(self, file: PlanFile) -> str:
        facts = read_source(self._tool.folder, self._tool.env.get("TF_DATA_DIR") or ".terraform", file.sources)
        body = msgspec.json.encode(facts)
        if body not in self._source_keys:
            self._source_keys[body] = self._uploads.add(QueuedUpload("/v1/sources", {"stack": self._stack}, body))
            if unread := facts.unread:
                more = f" and {len(unread) - 1} more" if unread[1:] else ""
                self._tool.reporter.step(f"Findings go without the detail of {unread[0]}{more}: not parsed.")
        return self._source_keys[body]

    def _add_schemas(self, providers: list[str]) -> None:
        if self._schemas_settled or not providers:
            return
        self._schemas_settled = True
        if set(providers) <= self._known_schemas():
            return
        self._tool.reporter.step("Reading the providers' schemas, once for these versions.")
        try:
            self._uploads.add(
                QueuedUpload("/v1/schemas", {"stack": self._stack, "provider": providers}, self._tool.schemas())
            )
        except ToolError as error:
            self._tool.reporter.warn(f"The record goes without schemas. {error}")

    def _known_schemas(self) -> set[str]:
        """The set is empty if the daemon cannot say: the schema marks secrets, so it must arrive before the plan."""
        known = self.known.schemas if self.known else []
        if self._is_old_daemon:
            with contextlib.suppress(*AWAY, ForbiddenError):
                known = convert(self._client.get("/v1/schemas", {"stack": self._stack}), SchemaPage).schemas
        return {f"{schema.provider}={schema.version}" for schema in known}
