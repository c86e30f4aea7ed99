"""Installing the Processing scripts in a user's QGIS profiles."""

import json
import os
import sys
from pathlib import Path

from platformdirs import user_data_path

import wildfire_gis
from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.files import commit_files, create_staging_directory

SCRIPT_DIRECTORY = Path("processing", "scripts", "wildfire_gis")  # within a profile
COMMAND_FILE = "wildfire_command.json"


def read_scripts() -> dict[str, bytes]:
    """Return the scripts' contents by file name. A wheel has them inside the package, and a checkout beside it."""
    package = Path(wildfire_gis.__file__).parent
    directory = next(root for root in (package / "qgis_scripts", package.parent / "qgis_scripts") if root.is_dir())
    return {script.name: script.read_bytes() for script in sorted(directory.glob("*.py"))}


def find_profiles() -> list[Path]:
    """Return every profile of this user's QGIS 3 and QGIS 4."""
    return [
        profile
        for root in _list_settings_directories()
        for profile in sorted(root.glob("profiles/*"))
        if profile.is_dir()
    ]


def _list_settings_directories() -> list[Path]:
    if custom_path := os.environ.get("QGIS_CUSTOM_CONFIG_PATH"):
        return [Path(custom_path)]
    return [user_data_path("QGIS", appauthor=False, roaming=True) / version for version in ("QGIS3", "QGIS4")]


def install_scripts(profile: str | None = None) -> list[Path]:
    """Install in the profile with this name or directory, or in all profiles, and return the script directories."""
    # -P keeps QGIS's working directory off the import path.
    launcher_settings = {
        "command": [sys.executable, "-P", "-m", "wildfire_gis"],
        "environment": {"PATH": os.environ.get("PATH", os.defpath)},  # QGIS puts its own programs first in it
    }
    files = {**read_scripts(), COMMAND_FILE: json.dumps(launcher_settings, indent=1).encode()}
    directories = [profile_directory / SCRIPT_DIRECTORY for profile_directory in _select_profiles(profile)]
    for directory in directories:
        # Staged outside the scripts directory, where QGIS would load the files that a killed run left behind.
        with create_staging_directory(directory.parent.parent) as staging_directory:
            for name, content in files.items():
                (staging_directory / name).write_bytes(content)
            commit_files(staging_directory, directory)
        for script in directory.glob("wildfire_*.py"):
            if script.name not in files:
                script.unlink()
    return directories


def _select_profiles(profile: str | None) -> list[Path]:
    profiles = find_profiles() or [
        _list_settings_directories()[0] / "profiles" / "default"
    ]  # which QGIS 3 adopts when it first starts
    if profile is None:
        return profiles
    if Path(profile).name == profile:
        lookup_option("QGIS profile", profile, {path.name: path for path in profiles})
        return [path for path in profiles if path.name == profile]
    directory = Path(profile).expanduser().absolute()
    if not directory.is_dir():
        raise InputError(
            f"{directory} is not a directory. In QGIS, Settings > User Profiles > Open Active Profile Folder shows it."
        )
    return [directory]
