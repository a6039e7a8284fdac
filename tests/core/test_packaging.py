"""What a person gets from `pip install`, with and without the extras."""

import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from agentguard import errors

ROOT = Path(__file__).parents[2]


def without(packages, code):
    hide = f"import sys; sys.modules.update(dict.fromkeys({packages.split()})); "
    return subprocess.run([sys.executable, "-c", hide + code], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("origin", "command"),
    [
        (
            {"url": "https://git.example/a.git", "vcs_info": {"vcs": "git", "commit_id": "c0ffee"}},
            'pip install "agentguard[mcp] @ git+https://git.example/a.git@c0ffee"',
        ),
        ({"url": "file:///a.whl", "archive_info": {}}, 'pip install "agentguard[mcp] @ file:///a.whl"'),
        ({"url": "file:///src", "dir_info": {}}, 'checkout, run: pip install ".[mcp]"'),
    ],
)
def test_install_command_needs_no_checkout_that_the_user_lacks(origin, command, tmp_path, monkeypatch):
    (record := tmp_path / "agentguard-0.1.0.dist-info").mkdir()
    (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr(errors, "__file__", str(tmp_path / "agentguard" / "errors.py"))
    assert str(errors.MissingExtra("mcp")).endswith(command)


@pytest.mark.parametrize("package", ["fastapi", "prometheus_client"])
def test_importing_the_service_names_its_extra(package):
    assert '".[server]"' in without(package, "from agentguard.service.app import Tokens, create_app").stderr


def test_draft_that_would_block_for_want_of_the_extra_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert '".[intent]"' in without("torch", "from agentguard.cli import main; main(['init'])").stderr


def test_stray_files_of_a_checkout_are_not_shipped(tmp_path):
    source = tmp_path / "source"
    for name in ("agentguard/__init__.py", "pyproject.toml", "README.md", "LICENSE", "models.yaml"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    for name in (".env", "scratch/notes.txt", "probes/a.safetensors", "bench/scenarios/a.jsonl"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).touch()
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)  # the wheel is built from the sdist
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        assert not {".env", "notes.txt"} & {Path(name).name for name in sdist.getnames()}
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        data = {name.removeprefix("agentguard/data/") for name in wheel.namelist() if "/data/" in name}
    assert data == {"models.yaml", "probes/a.safetensors", "bench/scenarios/a.jsonl"}
