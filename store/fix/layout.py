"""Edits that add to a block or a list, or take from one, in the layout that the file already has."""

from codecs import BOM_UTF8
from dataclasses import dataclass
from pathlib import Path

from store.fix.edits import Edit
from store.terraform import hcl


@dataclass(frozen=True)
class Layout:
    file: Path
    content: bytes

    def lines(self, lines: list[str], indent: str = "") -> bytes:
        newline = "\r\n" if b"\r\n" in self.content else "\n"
        return "".join((indent + line if line else "") + newline for line in lines).encode()

    def indent(self, syntax: hcl.Syntax) -> str:
        line = self.content[self.line_start(syntax.start_byte) : syntax.start_byte]
        return line[: len(line) - len(line.lstrip(b" \t"))].decode()

    def step(self, block: hcl.Block) -> str:
        """Return what one more level of indentation is in this block."""
        first = next((it.syntax for it in hcl.contents(block.body) if self.begins_line(it.syntax)), None)
        return (self.indent(first).removeprefix(self.indent(block.syntax)) if first else "") or "  "

    def replace(self, syntax: hcl.Syntax, text: bytes) -> Edit:
        return Edit(self.file, syntax.start_byte, syntax.end_byte, text)

    def insert(self, at: int, text: bytes) -> Edit:
        return Edit(self.file, at, at, text)

    def before_block(self, block: hcl.Block, lines: list[str]) -> Edit:
        """Put a block at the top level, above the comments that belong to this one."""
        at = self.line_start(block.syntax.start_byte)
        while self.content[at - 1 : at] == b"\n":
            if not self.content[(above := self.line_start(at - 1)) : at].lstrip().startswith((b"#", b"//")):
                break
            at = above
        return self.insert(at, self.lines([*lines, ""]))

    def list_into_block(self, block: hcl.Block, step: str, head: list[str], item: str) -> list[Edit]:
        """End a block with the lines `head`, each inside the one before, of which the last opens a list with `item`.

        The head and the closing lines are edits of their own, which two patches share if both add to that list.
        """
        opening, closing = hcl.children(block.syntax, "block_start", "block_end")
        outer, end = self.indent(block.syntax), closing.end_byte
        inner = outer + step
        nested = [step * depth + line for depth, line in enumerate(head)]
        if self.begins_line(closing):
            start, before = self.line_start(closing.start_byte), [""] * (block.body is not None)
        else:
            # HCL lets a block on one line have only one argument, so it is opened out.
            inside = self.content[opening.end_byte : closing.start_byte].decode().strip()
            start, before = opening.end_byte, ["", inside, ""] if inside else [""]
        tail = [step * depth + ("]" if line.endswith("[") else "}") for depth, line in enumerate(head)]
        closed = self.lines(tail[::-1], inner) + f"{outer}}}".encode() + self.content[end : end + 1]
        return [
            Edit(self.file, start, end, self.lines(before + nested, inner)),
            self.insert(end, self.lines([f"{item},"], inner + step * len(head))),
            Edit(self.file, end, end + 1, closed),
        ]

    def into_list(self, expression: hcl.Syntax, items: list[hcl.Syntax], added: str) -> Edit:
        """Add an item at the front, where no comma or comment of the user's is in the way."""
        if not items:
            return self.insert(self.content.index(b"[", expression.start_byte) + 1, f"{added},".encode())
        if self.begins_line(items[0]):
            text = self.lines([f"{added},"], self.indent(items[0]))
            return self.insert(self.line_start(items[0].start_byte), text)
        return self.insert(items[0].start_byte, f"{added}, ".encode())

    def out_of_list(self, item: hcl.Syntax) -> Edit:
        comma = item.next_sibling
        end = comma.end_byte if comma and hcl.text(comma) == "," else item.end_byte
        return Edit(self.file, item.start_byte, end + self.content.startswith(b" ", end), b"")

    def line_start(self, at: int) -> int:
        return self.content.rfind(b"\n", 0, at) + 1 or len(BOM_UTF8) * self.content.startswith(BOM_UTF8)

    def begins_line(self, syntax: hcl.Syntax) -> bool:
        return not self.content[self.line_start(syntax.start_byte) : syntax.start_byte].strip()
