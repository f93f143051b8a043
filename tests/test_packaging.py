"""What a release holds, and that Home Assistant's marketplace accepts it."""

from email import message_from_bytes
import json
import os
from pathlib import Path
import shutil
import subprocess
import tomllib
from zipfile import ZipFile

from packaging.requirements import Requirement
from PIL import Image
import pytest

from demo.hub import INTEGRATION, PYTHON

ROOT = INTEGRATION.parent.parent
MANIFEST = json.loads((INTEGRATION / "manifest.json").read_bytes())
HACS = json.loads((ROOT / "hacs.json").read_bytes())
IN_WHEEL = "custom_components/agent_ledger/"

# The marketplace is newer than the Home Assistant that runs these tests. It drops a
# value that it dislikes with no more than a warning, so each validator is called.
MARKETPLACE_CHECKS = """
import json, pathlib, sys, zipfile
from homeassistant.components.marketplace.repositories import base, integration
from homeassistant.components.marketplace.utils import validate

hacs_path, zip_path, folder = map(pathlib.Path, sys.argv[1:])
for key, value in json.loads(hacs_path.read_bytes()).items():
    assert validate.REPOSITORY_MANIFEST_VALUES[key](value) == value
with zipfile.ZipFile(zip_path) as archive:
    base._check_archive_size(archive)
    archive.extractall(folder)
manifest = json.loads((folder / "manifest.json").read_bytes())
for key, check in validate.INTEGRATION_MANIFEST_VALUES.items():
    check(manifest[key])
domain = integration._validated_domain(manifest["domain"])
integration._check_loadable_manifest(folder, domain)
print(domain)
"""


def release(root, out):
    subprocess.run([root / "scripts/release", out], check=True)
    return out


def contents(path, folder=""):
    with ZipFile(path) as archive:
        return {
            name.removeprefix(folder): archive.read(name)
            for name in archive.namelist()
            if name.startswith(folder)
        }


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    return release(ROOT, tmp_path_factory.mktemp("dist"))


@pytest.fixture
def wheel(dist):
    return dist / f"agent_ledger-{MANIFEST['version']}-py3-none-any.whl"


def test_both_archives_hold_every_file_of_the_integration_and_no_other(dist, wheel):
    sources = {
        path.relative_to(INTEGRATION).as_posix(): path.read_bytes()
        for path in INTEGRATION.rglob("*")
        if path.is_file() and path.suffix != ".pyc" and path.name != ".DS_Store"
    }
    assert {"manifest.json", "translations/en.json", "brand/icon.png"} < set(sources)
    assert contents(dist / HACS["filename"]) == sources
    assert contents(wheel, IN_WHEEL) == sources


def test_copy_with_other_dates_builds_the_same_bytes(dist, tmp_path):
    copy = tmp_path / "copy"
    for folder in ("custom_components", "scripts"):
        shutil.copytree(ROOT / folder, copy / folder)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    for path in copy.rglob("*"):
        os.utime(path, (10**9, 10**9))
    (copy / ".tools").symlink_to(ROOT / ".tools")

    again = release(copy, tmp_path / "dist")

    first, second = (
        {path.name: path.read_bytes() for path in out.iterdir()}
        for out in (dist, again)
    )
    assert len(first) == 2
    assert first == second


def test_wheel_declares_what_the_manifest_requires(wheel):
    info = contents(wheel, f"agent_ledger-{MANIFEST['version']}.dist-info/")
    declared = message_from_bytes(info["METADATA"]).get_all("Requires-Dist")
    assert set(map(Requirement, MANIFEST["requirements"])) <= set(
        map(Requirement, declared)
    )


def test_marketplace_accepts_hacs_json_and_the_zip(dist, tmp_path):
    files = [ROOT / "hacs.json", dist / HACS["filename"], tmp_path / "unpacked"]
    accepted = subprocess.check_output(
        [PYTHON, "-I", "-c", MARKETPLACE_CHECKS, *files], text=True
    )
    assert accepted.strip() == INTEGRATION.name


def test_manifest_has_the_keys_that_hacs_needs_in_the_order_of_hassfest():
    assert {"codeowners", "documentation", "issue_tracker", "version"} < set(MANIFEST)
    rest = sorted(set(MANIFEST) - {"domain", "name"})
    assert list(MANIFEST) == ["domain", "name", *rest]


@pytest.mark.parametrize(("name", "side"), [("icon.png", 256), ("icon@2x.png", 512)])
def test_icon_is_a_square_png_on_a_clear_ground(name, side):
    with Image.open(INTEGRATION / "brand" / name) as icon:
        assert (icon.format, icon.size) == ("PNG", (side, side))
        assert icon.getchannel("A").getextrema() == (0, 255)


@pytest.mark.parametrize("machine", ["aarch64", "x86_64"])
@pytest.mark.parametrize("venv", [".venv", "demo/.venv"])
def test_requirements_have_wheels_for_home_assistant_os(venv, machine, tmp_path):
    (constraints,) = Path(ROOT, venv).glob(
        "lib/*/site-packages/homeassistant/package_constraints.txt"
    )
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    resolved = subprocess.check_output(
        [
            *("uv", "pip", "compile", "-", "--quiet", "--only-binary=:all:"),
            f"--python={PYTHON}",
            f"--python-platform={machine}-unknown-linux-musl",
            f"--constraints={constraints}",
        ],
        input="\n".join(project["dependencies"]),
        text=True,
        cwd=tmp_path,
    )
    for requirement in map(Requirement, project["dependencies"]):
        assert f"\n{requirement.name.lower()}==" in resolved
