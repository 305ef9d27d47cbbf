"""The large photographs that the benchmarks share."""

from pathlib import Path

from tests.support.datasets import jpeg, retina
from tests.support.needs import SHARED


def twelve_megapixel_files(scratch: Path) -> list[Path]:
    """Real photographs where the shared data is at hand, else the bundled one enlarged."""
    if files := sorted((SHARED / "data" / "idrid-full").glob("*.jpg")):
        return files
    (scratch / "enlarged.jpg").write_bytes(jpeg(retina(3500)))
    return [scratch / "enlarged.jpg"]
