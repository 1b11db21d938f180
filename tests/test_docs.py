"""The manual's Python examples and command lines run, and so do the docstrings' examples."""

import doctest
import pkgutil
import re
import shlex
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import tifffile

import mdlimage as mi
from mdlimage.cli import main
from yardstick import parts

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert namespace["mi"].__name__ == "mdlimage"


def command_lines():
    lines = (line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines())
    return sorted({line for line in lines if line.startswith("mdlimage ")})


def write_example(name, write_raster):
    """Make up the input that the manual calls `name`. Other words are options or outputs."""
    if name in ("scene.tif", "vv.tif", "vh.tif"):
        write_raster(name, mi.datasets.speckled_fields(128, rng=0)[0])
    elif name in ("parcels.tif", "crops.tif"):
        write_raster(name, mi.datasets.crop_seasons(128, rng=0)[1])
    elif name == "nuclei.tif":
        tifffile.imwrite(name, mi.datasets.nuclei(128, rng=0)[0])
    elif name == "rock.npy":
        np.save(name, mi.datasets.porous_rock(40, rng=0)[0])
    elif name == "part.npz":
        sinogram, angles = parts.scan(parts.make("plate"), source=400)
        np.savez(name, sinogram=sinogram, angles=angles)
    elif name == "scan.npz":
        uv = mi.fft_uv((13, 13), spacing=100 / 13)
        np.savez(name, uv=uv, samples=mi.simulate(mi.datasets.lobed_outline(), uv, snr_db=25, rng=0)[0])


@pytest.mark.parametrize("line", command_lines())
def test_command_lines_run(line, tmp_path, monkeypatch, write_raster):
    monkeypatch.chdir(tmp_path)
    words = shlex.split(line, comments=True)[1:]
    for word in words:
        write_example(word, write_raster)
    with ExitStack() as stack:
        if "--scheduler" in words:
            from distributed import LocalCluster

            options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
            cluster = stack.enter_context(LocalCluster(n_workers=1, **options))
            words[words.index("--scheduler") + 1] = cluster.scheduler_address
        assert main(words) == 0
    assert Path(words[words.index("-o") + 1]).exists()


def test_docstring_examples_give_what_they_show():
    names = [module.name for module in pkgutil.walk_packages(mi.__path__, "mdlimage.")]
    modules = [import_module(name) for name in names if not name.startswith(("mdlimage._native.", "mdlimage.__"))]
    failed, attempted = np.sum([tuple(doctest.testmod(module)) for module in modules], axis=0)
    assert attempted > 0
    assert failed == 0


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in [*mi.__all__, *mi.io.__all__] if name not in reference] == []
