"""What users install, in an environment of its own that has only the declared dependencies."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.services.processes import clean_environment
from tests.services.programs import ensure

CHECKOUT = Path(__file__).resolve().parents[2]
SCORES = """
import numpy as np
from streamrec import Recommender

model = Recommender()
model.learn_many(*np.random.default_rng(0).integers(1, [200, 300, 6], (5000, 3)).T)
print(list(model.recommend(7)))
"""


@pytest.mark.timeout(1200)
def test_a_wheel_and_a_git_install_each_run_the_demo(tmp_path):
    source, home, elsewhere = tmp_path / "source", tmp_path / "venv", tmp_path / "elsewhere"
    elsewhere.mkdir()
    environment = clean_environment({"NUMBA_CACHE_DIR": tmp_path / "kernels"})
    environment.pop("PYTHONPATH", None)

    def run(*command):
        done = subprocess.run(
            command, cwd=elsewhere, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    shutil.copytree(CHECKOUT / "streamrec", source / "streamrec")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    git = ensure("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run(*git, *step)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source)
    [wheel] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", home)
    pip = sys.executable, "-m", "pip", "--python", home

    scores = []
    # One location for both, so that the second finds the kernels that the first has compiled.
    for requirement, is_first in ((wheel, True), (f"git+{source.as_uri()}", False)):
        run(*pip, "install", "--no-compile", "-c", CHECKOUT / "constraints.txt", requirement)
        scores.append(run(home / "bin" / "python", "-c", SCORES).stdout)
        demo = run(home / "bin" / "streamrec", "demo", "--exit", "--json")
        result = json.loads(demo.stdout)
        assert result["generated"] and result["ratings"] > 40_000
        assert result["newcomer"]["after"]["source"] == "personal"
        assert ("compiling" in demo.stderr) == is_first
        assert not list(elsewhere.iterdir())

        [package] = home.glob("lib/*/site-packages/streamrec")
        assert _other_than_python(package) == _other_than_python(source / "streamrec")
        run(*pip, "uninstall", "--yes", "streamrec")

    # Kernels give the same bits when they have just been compiled as when they are loaded.
    assert scores[0] == scores[1]


def _other_than_python(package):
    """The console's files and the type marker, which packaging leaves out most easily."""
    files = (path for path in package.rglob("*.*") if "__pycache__" not in path.parts)
    return {path.relative_to(package) for path in files if path.suffix != ".py"}
