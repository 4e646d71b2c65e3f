"""As much of Protocol Buffers as it takes to look into a saved plan."""

from collections import defaultdict

from store.errors import UnreadableError

_VARINT, _SIZED = 0, 2


class Message:
    """Fields are known by their numbers."""

    def __init__(self, encoded: bytes) -> None:
        self.integers: dict[int, int] = {}
        self.parts: dict[int, list[bytes]] = defaultdict(list)
        offset = 0
        while offset < len(encoded):
            key, offset = _varint(encoded, offset)
            value, offset = _varint(encoded, offset)
            if key & 7 == _VARINT:
                self.integers[key >> 3] = value
            elif key & 7 == _SIZED and offset + value <= len(encoded):
                self.parts[key >> 3].append(encoded[offset : offset + value])
                offset += value
            else:
                raise UnreadableError("this is not a message of a saved plan")

    @property
    def numbers(self) -> set[int]:
        return {*self.integers, *self.parts}

    def messages(self, number: int) -> list["Message"]:
        return [Message(part) for part in self.parts.get(number, ())]

    def message(self, number: int) -> "Message":
        return Message(self.content(number))

    def content(self, number: int) -> bytes:
        return self.parts[number][-1] if number in self.parts else b""

    def text(self, number: int) -> str:
        return self.content(number).decode(errors="replace")


def _varint(encoded: bytes, offset: int) -> tuple[int, int]:
    value = 0
    for shift, at in enumerate(range(offset, min(offset + 10, len(encoded)))):
        value |= (encoded[at] & 0x7F) << 7 * shift
        if not encoded[at] & 0x80:
            return value, at + 1
    raise UnreadableError("a message of a saved plan is cut off")
