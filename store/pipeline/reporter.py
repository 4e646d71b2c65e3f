"""How a run speaks to whoever started it."""

from store.contract.findings import Judgement


class Reporter:
    """This one ignores everything and approves nothing. Override what you need."""

    def step(self, text: str) -> None:
        """The run moves on to something that may take a while."""

    def warn(self, text: str) -> None:
        """Something went wrong, and the run goes on."""

    def output(self, chunk: bytes) -> None:
        """The tool's standard output as it comes, not cut at line ends."""

    def error_output(self, chunk: bytes) -> None:
        """The tool's standard error as it comes."""

    def message(self, line: bytes) -> None:
        """One line of the tool's `-json` stream."""

    def planned(self, judgement: Judgement) -> None:
        """The daemon has judged the plan that is about to be applied."""

    def approve(self, question: str) -> bool:
        return False
