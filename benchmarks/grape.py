"""Prints the correlation study of the GRAPE eyes: python -m benchmarks.grape MANIFEST [options of vcdr correlate]"""

import sys
import tempfile
from pathlib import Path

from tests.support import grape
from tests.support.service import Serve


def main(manifest: str, *options: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, Serve(Path(scratch), env=grape.SETTINGS) as service:
        grape.send(service, grape.examined_eyes(Path(manifest)), Path(scratch) / "sent")
        print(service.run("correlate", *options).stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
