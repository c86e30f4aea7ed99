from pathlib import Path

import click

from wildfire_gis.cli._shared import PATH, CommandResult, add_project_options, build_command, load_project


@build_command
@click.argument("project", type=PATH)
@click.option("--dry-run", is_flag=True, help="Show the URLs and the terms, and download nothing.")
@click.option("--renew", is_flag=True, help="Also replace weather files that end before the latest published month.")
@add_project_options
def fetch(project: Path, dry_run: bool, renew: bool, output: Path | None, changes: tuple[str, ...]) -> CommandResult:
    """Download the FPA FOD, NLCD, WorldClim and weather files that a project lacks."""
    from wildfire_gis.project.fetching import delete_obsolete_partials, download_files, list_pending_downloads

    loaded_project = load_project(project, output, changes)
    downloads = list_pending_downloads(loaded_project, renew=renew)
    if not dry_run:
        delete_obsolete_partials(loaded_project)
        downloads = download_files(downloads)
    lines = [f"{item.remote.url} -> {item.path}" if dry_run else f"Saved {item.path}" for item in downloads]
    metadata = {
        "files": [download.path for download in downloads],
        "addresses": [download.remote.url for download in downloads],
        "dry_run": dry_run,
    }
    return CommandResult("\n".join(lines) or "Nothing is missing.", metadata)
