"""Reading a user's own provider files, for the daemon and the commands alike."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from store.drift.providers.entries import ProviderFile, read_provider_file
from store.drift.providers.knowledge import Knowledge, shipped
from store.drift.providers.patterns import Pattern
from store.errors import SetupError
from store.settings import read_text_file

MAX_PROVIDER_FILE_BYTES = 2**20


def knowledge_with(paths: Iterable[Path]) -> Knowledge:
    """A shipped file goes by its bare name, so a user's `aws.toml` goes by its full path."""
    return shipped().with_files({str(path.absolute()): load_provider_file(path) for path in paths})


def load_provider_file(path: Path) -> ProviderFile:
    provider_file = read_provider_file(str(path), read_text_file(path, MAX_PROVIDER_FILE_BYTES))
    for entry, pattern in _patterns(provider_file):
        try:
            Pattern.parse(pattern)
        except SetupError as error:
            raise SetupError(f"{path}: {error} - at `{entry}`") from None
    return provider_file


def _patterns(provider_file: ProviderFile) -> Iterator[tuple[str, str]]:
    for at, attribute in enumerate(provider_file.attribute):
        yield from ((f"attribute[{at}]", it) for it in attribute.patterns)
    for at, attachment in enumerate(provider_file.attachment):
        yield from ((f"attachment[{at}]", it) for it in (attachment.child, attachment.parent))
    for at, conflict in enumerate(provider_file.conflict):
        yield from ((f"conflict[{at}]", it) for it in conflict.between)
