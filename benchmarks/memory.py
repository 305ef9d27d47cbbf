"""A worker's peak memory, over many photographs and on a montage."""

import re
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.service import AT_ONCE, Camera, seconds_for, twelve_megapixel_camera
from tests.support.datasets import jpeg, retina
from tests.support.deployments import Embedded


def measure(scratch: Path, quick: bool) -> list[Figure]:
    camera, count = twelve_megapixel_camera(scratch), 200 if quick else 5000
    with Embedded(scratch / "memory", workers=1, retention_days=0, **AT_ONCE) as product:
        (pid,) = product.worker_pids()
        peaks = []
        for _ in range(10):
            seconds_for(product, camera.take(count // 10))
            peaks.append(peak_mb(pid))
        side = 10_000
        seconds_for(product, Camera(scratch / "montage", [jpeg(retina(side))], side, side).take(1))
        return [
            Figure("A worker's peak memory, 12 megapixels", peaks[-1], "MB", at_most=500),
            Figure(f"Its growth from {count // 10} to {count} photographs", peaks[-1] / peaks[0], "x", at_most=1.1),
            Figure(f"A worker's peak memory, {side**2 // 10**6} megapixels", peak_mb(pid), "MB", at_most=1500),
        ]


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6
