"""What a watcher asks of a worker process, and what it hears back."""

from pathlib import Path

import msgspec

from store.contract.watches import Lease
from store.pipeline.reporter import Reporter
from store.pipeline.setup.init import Setup
from store.pipeline.setup.provider_cache import ProviderCache
from store.pipeline.tools.process import Stop
from store.pipeline.uploads.trust import Trust
from store.scan.stacks import FoundStack
from store.watch.checkout import Checkout
from store.watch.entries import CheckSettings, Pattern, Repository
from store.watch.requests import Result

_TIMEOUTS_A_SEARCH = 4


class Order(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    recipe: CheckSettings
    # The daemon's addresses. A check uses the one in the stack's backend block, or else the first.
    urls: list[str]
    trust: Trust = msgspec.field(default_factory=Trust)
    work_folder: str
    # It lets the tool read the states that the entry's `reads` names.
    read_token: str | None = None

    @property
    def seconds(self) -> float:
        return self.recipe.timeout

    def checkout(self, stop: Stop, reporter: Reporter) -> Checkout:
        work = Path(self.work_folder)
        return Checkout(work / "source", work.parent / "clones", self.recipe.env, stop, reporter)

    def setup(self, stop: Stop, reporter: Reporter, token: str | None) -> Setup:
        recipe = self.recipe
        env = {"TF_FORCE_LOCAL_BACKEND": "1"} | recipe.env | {"TF_IN_AUTOMATION": "1"}
        return Setup(
            env=env,
            cache=ProviderCache(Path(self.work_folder).parent / "providers"),
            tool=recipe.tool,
            init_arguments=recipe.init_arguments,
            variables=recipe.variables,
            is_private=isinstance(recipe.source, Repository),
            urls=self.urls,
            token=self.read_token or token,
            ca=self.trust.ca,
            reporter=reporter,
            stop=stop,
        )


class CheckOrder(Order, frozen=True, kw_only=True):
    lease: Lease


class SearchOrder(Order, frozen=True, kw_only=True):
    """Find the stacks of a pattern. Unless `thorough`, a folder whose files are as they were is not opened again."""

    pattern: Pattern
    # By each folder's fingerprint.
    known: dict[str, list[FoundStack]]
    thorough: bool
    at_once: int

    @property
    def seconds(self) -> float:
        """It runs `init` in every folder."""
        return self.recipe.timeout * _TIMEOUTS_A_SEARCH


class CheckResult(msgspec.Struct, frozen=True):
    result: Result
    verdict: str | None = None
    # Findings are open, or there is work that was never applied.
    unsettled: bool = False
    # Commits on the branch that change the stack's source, and come after the one applied.
    unapplied_commits: int = 0
    # For the log, once secrets are taken out.
    said: str = ""
    # One for each open finding, and whether those are all that leaves it unsettled.
    severities: tuple[str | None, ...] = ()
    only_findings: bool = False
    # The head of the branch, as it was fetched.
    tip: str | None = None
    # What a search found, as `SearchOrder.known` takes it.
    found: dict[str, list[FoundStack]] = {}


class Transcript(Reporter):
    """This keeps errors and warnings. The plan's own text is full of values, and goes nowhere."""

    def __init__(self) -> None:
        self.said = bytearray()

    def warn(self, text: str) -> None:
        self.said += f" {text} ".encode(errors="replace")

    def error_output(self, chunk: bytes) -> None:
        self.said += chunk

    def failed(self, error: Exception) -> None:
        self.warn(" ".join([str(error), *(it.text or it.summary for it in getattr(error, "errors", ()))]))

    @property
    def text(self) -> str:
        return self.said.decode(errors="replace")
