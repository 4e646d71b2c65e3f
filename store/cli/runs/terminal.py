"""A run as the person at the terminal sees it: progress, the question, and Ctrl-C."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

import click
import msgspec

from store.cli.findings.view import warning_lines
from store.cli.text import as_json_text, printable, styled
from store.contract.findings import Judgement
from store.pipeline.reporter import Reporter
from store.pipeline.tools.process import Stop
from store.terraform.diagnostics import StreamDiagnostic

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# The tool says "Drift detected" even of null against empty, which contradicts a verdict of converged.
_UNSHOWN = ("version", "planned_change", "refresh_complete", "resource_drift")


class _Message(msgspec.Struct):
    text: str = msgspec.field(name="@message", default="")
    type: str = ""
    diagnostic: StreamDiagnostic | None = None
    outputs: dict[str, dict[str, Any]] = {}


class Terminal(Reporter):
    """The tool's output goes to standard output, unless that is kept for JSON. Our own notes never do."""

    def __init__(self, *, to_stderr: bool = False, raw_messages: bool = False) -> None:
        self.stop = Stop()
        self._to_stderr = to_stderr
        self._raw_messages = raw_messages
        self._asking = False

    @contextlib.contextmanager
    def forwarding_signals(self) -> Iterator[None]:
        # One that is ignored, as under nohup, stays ignored. A shell also ignores SIGINT for `&`, unasked.
        wanted = [each for each in _STOP_SIGNALS if each == signal.SIGINT or signal.getsignal(each) != signal.SIG_IGN]
        previous = {number: signal.signal(number, self._on_signal) for number in wanted}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def step(self, text: str) -> None:
        write(styled(text, "cyan", bold=True), err=True)

    def warn(self, text: str) -> None:
        write(styled(f"Warning: {text}", "yellow"), err=True)

    def output(self, chunk: bytes) -> None:
        write(chunk, err=self._to_stderr)

    def error_output(self, chunk: bytes) -> None:
        write(chunk, err=True)

    def message(self, line: bytes) -> None:
        if self._raw_messages:
            self.output(line + b"\n")
            return
        try:
            message = msgspec.json.decode(line, type=_Message)
        except (msgspec.DecodeError, UnicodeDecodeError):
            message = _Message(text=line.decode(errors="replace"))
        for text in _message_lines(message):
            write(text, err=self._to_stderr or message.diagnostic is not None)

    def planned(self, judgement: Judgement) -> None:
        for line in warning_lines(judgement):
            write(line, err=True)

    def approve(self, question: str) -> bool:
        self._asking = True
        try:
            if self.stop.requests:
                return False
            click.echo(f"\n{styled(question, bold=True)} Only 'yes' approves: ", nl=False, err=True)
            answer = sys.stdin.readline() if sys.stdin else ""
        finally:
            self._asking = False
        if not answer:
            write("\nThere is no input to answer with. In a pipeline, use --auto-approve or a saved plan.", err=True)
        return answer.strip() == "yes"

    def _on_signal(self, *_: object) -> None:
        self.stop.request()
        # A second signal does not wait for an upload. It never abandons the tool.
        if self._asking or (self.stop.requests > 1 and not self.stop.tool_is_running):
            raise click.Abort


class QuietTerminal(Terminal):
    """This one shows progress and errors, where the tool's own diff would crowd out the result."""

    def output(self, chunk: bytes) -> None:
        """The plan is not shown."""


def write(text: str | bytes, *, err: bool) -> None:
    """A reader that has gone, as in `| head`, must not end an apply."""
    try:
        click.echo(text, nl=isinstance(text, str), err=err)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())


def _message_lines(message: _Message) -> Iterator[str]:
    if diagnostic := message.diagnostic:
        colour = "red" if diagnostic.severity == "error" else "yellow"
        yield ""
        yield from (styled(line, colour, bold=True) for line in message.text.expandtabs(4).splitlines())
        yield from (printable(line.expandtabs(4)) for line in diagnostic.read().body())
        yield ""
    elif message.type == "outputs":
        for name, output in message.outputs.items():
            if "action" not in output:  # A plan's outputs have an action and no value.
                value = "(sensitive)" if output.get("sensitive") else as_json_text(output.get("value"))
                yield printable(f"Output {name} = {value}")
    elif message.type not in _UNSHOWN:
        yield from map(printable, message.text.expandtabs(4).splitlines())
