"""Microsoft Teams' workflows, which take an Adaptive Card."""

import json
import re
from functools import partial

from store.alerts.content import Alert
from store.alerts.formats.base import MAX_BODY_BYTES, Format
from store.alerts.model import Destination
from store.alerts.wording import cut, fitted, in_words
from store.service.fields import Json

_MAX_LINE = 700
_MARKUP = re.compile(r"[\\`*_\[\]<>~{}&#|]|^[-+]|(?<=\d)[.)](?= )")


class Teams(Format):
    rate = 4
    refusals = (400, 401, 403, 404, 413)

    def reason(self, answer: bytes) -> str:
        found = re.search(rb'"code"\s*:\s*"(\w+)"', answer)
        return found[1].decode() if found else ""

    def body(self, alert: Alert, destination: Destination, base_url: str) -> bytes:
        words = in_words(alert, base_url)

        def block(text: str, **style: object) -> Json:
            escaped = cut(text, _MAX_LINE, partial(_MARKUP.sub, r"\\\g<0>"))
            return {"type": "TextBlock", "text": escaped, "wrap": True, **style}

        def with_first(shown: int) -> bytes:
            colour = "Default" if alert.digest else "Good" if alert.is_all_clear else "Attention"
            blocks = [block(words.title, weight="Bolder", size="Medium", color=colour)]
            blocks += [block(words.summary)] if words.summary else []
            for entry in words.entries[:shown]:
                blocks.append(block(entry.heading, weight="Bolder", separator=True))
                blocks += [block(line, spacing="None") for line in entry.lines]
                # Markdown would fold a patch's indentation away.
                code = (line.replace(" ", "\N{NO-BREAK SPACE}") for line in entry.patch)
                blocks += [block(line, spacing="None", fontType="Monospace") for line in code]
                if entry.link:
                    blocks.append({"type": "TextBlock", "text": f"[Open the finding]({entry.link})", "spacing": "None"})
            blocks += [block(rest)] if (rest := words.left_out(shown)) else []
            card = {
                "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                "type": "AdaptiveCard",
                "version": "1.2",
                "body": blocks,
                "actions": [{"type": "Action.OpenUrl", "title": "Open in driftlog", "url": words.link}],
                "msteams": {"width": "full"},
            }
            attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
            # In ASCII, so that the size measured here is the most that it can grow to.
            return json.dumps({"type": "message", "attachments": [attachment]}).encode()

        return fitted(with_first, len(words.entries), MAX_BODY_BYTES)
