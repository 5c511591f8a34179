"""Where the bundled Stan programs and data sets are."""

from pathlib import Path


def bundled(folder: str) -> Path:
    """A bundled folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
