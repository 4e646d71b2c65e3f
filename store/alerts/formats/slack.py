"""Slack's incoming webhooks, which take a message in Block Kit."""

import html
from functools import partial

from store.alerts.content import Alert
from store.alerts.formats.base import MAX_BODY_BYTES, Format
from store.alerts.model import Destination
from store.alerts.wording import cut, encode, fitted, in_words
from store.service.fields import Json

_MAX_HEADER, _MAX_TEXT = 150, 3000


class Slack(Format):
    rate = 1
    refusals = (400, 403, 404, 413)

    def reason(self, answer: bytes) -> str:
        """It is one word, such as `no_service`."""
        said = answer.decode(errors="replace").strip()
        return said if said.isidentifier() else ""

    def body(self, alert: Alert, destination: Destination, base_url: str) -> bytes:
        words, escape = in_words(alert, base_url), partial(html.escape, quote=False)

        def plain(kind: str, text: str, limit: int = _MAX_TEXT) -> Json:
            # Slack has no escape for `*` and `_`, so other people's text is never Markdown.
            return {"type": kind, "text": {"type": "plain_text", "text": cut(text, limit, escape), "emoji": False}}

        def link(url: str, label: str) -> Json:
            return {"type": "context", "elements": [{"type": "mrkdwn", "text": f"<{escape(url)}|{label}>"}]}

        def with_first(shown: int) -> bytes:
            blocks = [plain("header", words.title, _MAX_HEADER)]
            blocks += [plain("section", words.summary)] if words.summary else []
            for entry in words.entries[:shown]:
                blocks += [
                    plain("section", "\n".join([entry.heading, *entry.lines])),
                    *([_preformatted(entry.patch)] if entry.patch else []),
                    *([link(entry.link, "Open the finding")] if entry.link else []),
                ]
            blocks += [plain("section", rest)] if (rest := words.left_out(shown)) else []
            blocks.append(link(words.link, "Open in driftlog"))
            return encode({"text": escape(words.title), "mrkdwn": False, "blocks": blocks})

        return fitted(with_first, len(words.entries), MAX_BODY_BYTES)


def _preformatted(lines: list[str]) -> Json:
    """Slack takes a rich text's `text` element literally, so it needs no escaping."""
    text = {"type": "text", "text": "\n".join(lines)}
    return {"type": "rich_text", "elements": [{"type": "rich_text_preformatted", "elements": [text]}]}
