"""`driftlog test-provider-file`: running the examples in provider files."""

from pathlib import Path

import click

from store.cli.text import counted, printable
from store.drift.provider_examples import failing_examples
from store.provider_files import load_provider_file


@click.command("test-provider-file")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
def test_provider_file(paths: tuple[Path, ...]) -> int:
    """Run the examples in provider files, with no daemon.

    Exits 1 if an example does not get the cause that it expects, or does not need its entry.
    """
    failed = 0
    for path, provider_file in [(path, load_provider_file(path)) for path in paths]:
        failures = list(failing_examples(str(path), provider_file))
        entries = provider_file.entries
        examples = counted(sum(len(entry.examples) for entry in entries), "example")
        ran = f"{path}: {counted(len(entries), 'entry', 'entries')}, {examples}, {counted(len(failures), 'failure')}."
        click.echo("\n".join(map(printable, [*failures, ran])))
        failed += len(failures)
    return 1 if failed else 0
