"""Run every benchmark of speed and memory, and print the tables that docs/benchmarks.md holds. Linux only.

The C++ benchmarks need CMake, Eigen and Google Benchmark.
"""

import argparse
import subprocess
from pathlib import Path

import interface_speed
import large_scene
import segmentation_speed
import shape_speed
from mdlimage._native import LEVEL

ROOT = Path(__file__).resolve().parent.parent


def kernels() -> None:
    build = ROOT / "build" / "bench"
    for command in (["-S", ROOT, "-B", build, f"-DMDLIMAGE_LEVELS={LEVEL}"], ["--build", build, "--parallel", "2"]):
        subprocess.run(["cmake", *command], check=True, stdout=subprocess.DEVNULL)
    subprocess.run([build / f"bench_{LEVEL}"], check=True)


PARTS = {
    "segmentation": segmentation_speed.main,
    "shapes": shape_speed.main,
    "interfaces": interface_speed.main,
    "scenes": large_scene.main,
    "kernels": kernels,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    for name in parser.parse_args().only:
        print(f"## {name}\n", flush=True)
        PARTS[name]()


if __name__ == "__main__":
    main()
