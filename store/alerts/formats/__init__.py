"""The kinds of destination. To add one, write a `Format` and name it here and in `WebhookFormat`."""

from store.alerts.formats.base import Format
from store.alerts.formats.pagerduty import PagerDuty
from store.alerts.formats.slack import Slack
from store.alerts.formats.standard import Standard
from store.alerts.formats.teams import Teams
from store.settings import WebhookFormat

FORMATS: dict[WebhookFormat, Format] = {
    "standard": Standard(),
    "slack": Slack(),
    "teams": Teams(),
    "pagerduty": PagerDuty(),
}
