from datetime import timedelta

import pytest

from store.private_files import new_private_file
from store.terraform.files import as_utf8
from store.text import decode_text, parse_duration


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text_is_read_in_any_editors_encoding(encoding, mark):
    content = f"{mark}name = 'é日'".encode(encoding)
    assert decode_text(content) == as_utf8(content).decode() == "name = 'é日'"


@pytest.mark.parametrize("content", [b"", b"{}\n\xff", b"\0\0\0\0\n{}"])
def test_an_upload_that_is_not_utf_16_is_left_to_its_reader(content):
    assert as_utf8(content) == as_utf8(b"\xef\xbb\xbf" + content) == content


@pytest.mark.parametrize(
    ("text", "seconds"), [("0s", 0), (" 2  w ", 1209600), ("1.5 h", 5400), ("604800s", 604800), ("99999w", 60479395200)]
)
def test_a_duration(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "5", "-1d", "1y", "1h30m", "999999999w"])
def test_what_is_no_duration(text):
    assert parse_duration(text) is None


def test_a_private_file_is_replaced_only_if_asked_and_only_whole(tmp_path):
    path = tmp_path / "key"
    with new_private_file(path) as file:
        file.write(b"first")
    with pytest.raises(FileExistsError), new_private_file(path) as file:
        file.write(b"second")
    with pytest.raises(ZeroDivisionError), new_private_file(path, replacing=True) as file:
        file.write(b"%d" % (1 // 0))
    assert [(it.read_bytes(), it.stat().st_mode & 0o777) for it in tmp_path.iterdir()] == [(b"first", 0o600)]
