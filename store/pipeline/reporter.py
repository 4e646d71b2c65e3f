"""How a run speaks to whoever started it."""

from store.contract.findings import Judgement


class Reporter:
    """The base reporter ignores everything and approves nothing. Override what you need."""

    def step(self, text: str) -> None:
        """The run moves on to something that may take a while."""

    def warn(self, text: str) -> None:
        """Something went wrong, and the run goes on."""

    def output(self, chunk: bytes) -> None:
        """The tool wrote to standard output. A chunk need not end at a line's end."""

    def error_output(self, chunk: bytes) -> None:
        """The tool wrote to standard error."""

    def message(self, line: bytes) -> None:
        """The tool wrote one line of its `-json` stream."""

    def planned(self, judgement: Judgement) -> None:
        """The daemon has judged the plan that is about to be applied."""

    def approve(self, question: str) -> bool:
        return False
