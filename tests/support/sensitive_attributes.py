"""Writes the lists of sensitive attributes from the pinned providers' real schemas: `make sensitive-attributes`."""

from store.terraform.unmarked import SENSITIVE_ATTRIBUTES
from tests.support.providers import PINNED, ROOT, sensitive_paths

TARGET = ROOT / "store/terraform" / SENSITIVE_ATTRIBUTES


def generated():
    lines = ["# Each type, and the paths that its schema calls sensitive. `make sensitive-attributes` writes this."]
    for provider, version in sorted(PINNED.items()):
        lines.append(f"# {provider} {version}")
        lines += [" ".join([kind, *paths]) for kind, paths in sorted(sensitive_paths(provider).items()) if paths]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(generated())
