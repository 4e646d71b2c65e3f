"""A root module or a Terragrunt unit, ready to plan."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from store.pipeline.setup import terragrunt
from store.pipeline.setup.init import ReadyFolder, Setup, run_init
from store.pipeline.tools.tool import find


@contextmanager
def ready_folder(folder: Path, setup: Setup, work: Path) -> Iterator[ReadyFolder]:
    """Providers and modules go to the private folder `work`, and not to `.terraform`."""
    if terragrunt.is_unit(folder):
        with terragrunt.ready_unit(folder, setup, work / "terragrunt") as ready:
            yield ready
    else:
        binary, env = find(setup.env, folder, setup.tool), {**setup.env, "TF_DATA_DIR": str(work / "data")}
        run_init(setup, binary, folder, env, setup.init_arguments)
        yield ReadyFolder(folder, binary, env, setup.variables)
