import io
import sys

import pytest

from store.cli import main


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs `driftlog`, and gives its output, and its errors too when it is expected to fail."""

    def run(*arguments, expect=0, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["driftlog", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == expect, printed
        return printed.out + printed.err if expect else printed.out

    return run
