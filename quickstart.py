"""Install wildfire-gis in .venv and run it. This needs only Python 3.14 or later.

python quickstart.py demo          any wildfire-gis command works in place of `demo`
python quickstart.py test          further arguments go to pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parent
VENV_DIRECTORY = PROJECT_DIRECTORY / ".venv"
PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PARALLEL_OPTIONS = ("--numprocesses=auto", "--maxprocesses=4", "--dist=loadgroup")
PIP_ARGUMENTS = {
    "run": ("--editable", "."),
    "test": ("--editable", ".[network,cluster,estimators,zarr]", "--group", "test"),
}


def install_requirements(purpose: str) -> None:
    """Install what `purpose` needs, unless that was done since pyproject.toml last changed."""
    marker_path = VENV_DIRECTORY / f"installed-{purpose}"
    if marker_path.exists() and marker_path.stat().st_mtime > (PROJECT_DIRECTORY / "pyproject.toml").stat().st_mtime:
        return
    if not PYTHON.exists():
        # Symlinked, as by `python -m venv`: a copied interpreter may not find its shared libraries.
        venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
    print(f"Installing wildfire-gis in {VENV_DIRECTORY}", file=sys.stderr)
    command = [PYTHON, "-m", "pip", "install", "--quiet", *PIP_ARGUMENTS[purpose]]
    subprocess.run(command, cwd=PROJECT_DIRECTORY, check=True)
    marker_path.touch()


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        install_requirements("test")
        # The test processes already use every core.
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        return subprocess.call([PYTHON, "-m", "pytest", *PARALLEL_OPTIONS, *arguments[1:]], cwd=PROJECT_DIRECTORY)
    install_requirements("run")
    return subprocess.call([PYTHON, "-m", "wildfire_gis", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
