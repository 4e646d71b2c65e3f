"""A copy of a stack that can be edited and planned, while the user's files stay as they are.

The stack's folder, its modules and its variable files are copied into a mirror.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from store.pipeline.reporter import Reporter
from store.pipeline.source.files import module_folders
from store.pipeline.source.mirror import CopyLimits, Mirror
from store.pipeline.tools.arguments import Arguments, Flag
from store.pipeline.tools.tool import Tool

MAX_COPY_BYTES = 1024 * 2**20
MAX_COPY_FILES = 50_000
_LINKED_DATA = ("providers", "plugins")
_SOURCE = (".tf", ".tofu", ".tfvars", ".tf.json", ".tofu.json", ".tfvars.json")


class StackCopy(Mirror):
    def __init__(self, tool: Tool, scratch: Path) -> None:
        self._edited: set[Path] = set()
        # This is what each of the user's source files held when it was copied.
        self.originals: dict[Path, bytes] = {}

        folder, data_dir = tool.folder.resolve(), tool.env.get("TF_DATA_DIR") or ".terraform"
        data = (folder / data_dir).resolve()
        limits = CopyLimits(MAX_COPY_FILES, MAX_COPY_BYTES, "A fix is proved on a copy of the stack and its modules")
        super().__init__(scratch.resolve() / "copy", limits, (data / name for name in _LINKED_DATA))
        for each in (*module_folders(folder, data_dir), data):
            if each.is_dir():
                self.copy_folder(each.resolve())
        self.folder, self.data_dir = self.path_of(folder), self.path_of(data)
        self._move_installed_modules()

        flags = [self._moved(flag, folder) for flag in tool.arguments.flags]
        self.tool = replace(
            tool,
            start_folder=self.path_of(tool.start_folder.resolve()),
            arguments=Arguments(tuple(flag for flag in flags if flag)),
            env={**tool.env, **({"TF_DATA_DIR": str(self.data_dir)} if Path(data_dir).is_absolute() else {})},
            reporter=Reporter(),
        )

    def holds(self, path: Path) -> bool:
        return path.is_file() and path.is_relative_to(self.root)

    def write(self, contents: Mapping[Path, bytes]) -> None:
        """Replace files of the copy, which are named by their originals."""
        for original, content in contents.items():
            if original.is_file():
                self.copy_file(original)
                self.originals.setdefault(original, self.path_of(original).read_bytes())
            self.make_folder(original.parent)
            self._edited.add(original)
            self.path_of(original).unlink(missing_ok=True)
            self.path_of(original).write_bytes(content)

    def edited(self) -> dict[Path, bytes]:
        contents = {original: self.path_of(original).read_bytes() for original in sorted(self._edited)}
        return {original: content for original, content in contents.items() if content != self.originals.get(original)}

    def reset(self) -> None:
        for original in self._edited:
            if original in self.originals:
                self.path_of(original).write_bytes(self.originals[original])
            else:
                self.path_of(original).unlink()
        self._edited.clear()

    def _moved(self, flag: Flag, folder: Path) -> Flag | None:
        if flag.name == "chdir":
            return Flag("chdir", str(self.folder))
        if flag.name != "var-file":
            return flag
        file = folder / str(flag.value)
        if not file.is_file():
            return None  # It is a pipe, which the check has emptied.
        self.copy_file(file.resolve())
        return Flag("var-file", str(self.path_of(file.parent.resolve()) / file.name))

    def _move_installed_modules(self) -> None:
        """`init` records an absolute folder where the data folder or a link is absolute."""
        manifest = self.data_dir / "modules" / "modules.json"
        if manifest.is_file() and manifest.resolve().is_relative_to(self.root):
            installed = msgspec.json.decode(manifest.read_bytes())
            for module in installed["Modules"]:
                if Path(module["Dir"]).is_absolute():
                    module["Dir"] = str(self.path_of(Path(module["Dir"]).resolve()))
            manifest.write_bytes(msgspec.json.encode(installed))

    def copy_file(self, original: Path) -> None:
        super().copy_file(original)
        if original.name.endswith(_SOURCE) and original not in self.originals:
            self.originals[original] = self.path_of(original).read_bytes()
