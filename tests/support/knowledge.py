"""What a user might know of the made-up provider, and knowledge that breaks the rules which ask for it."""

from store.drift.providers.entries import read_provider_file
from store.drift.providers.knowledge import Knowledge, shipped

SCALED = """\
[[attribute]]
match = "acme_thing.size"
changes_on_its_own = "The autoscaler sets it."
examples = [{ was = 2, now = 5, expect = "no finding" }]
"""


def knowledge_of(text):
    return shipped().with_files({"acme.toml": read_provider_file("acme.toml", text)})


class Faulty(Knowledge):
    WORDS = "an error that quotes a value"

    def __init__(self, resource_id):
        super().__init__(shipped().files)
        self._id = resource_id

    def about(self, resource_type, resource):
        if isinstance(resource, dict) and resource.get("id") == self._id:
            raise ValueError(self.WORDS)
        return super().about(resource_type, resource)
