import click

from wildfire_gis.cli._shared import CommandResult, build_command


@build_command
@click.option("--profile", metavar="NAME|DIR", help="One QGIS profile. By default, all of yours.")
def install(profile: str | None) -> CommandResult:
    """Install the Processing tools in QGIS, configured with the path of this command."""
    from wildfire_gis.installation.qgis import install_scripts

    directories = install_scripts(profile)
    lines = [f"Installed the tools in {directory}" for directory in directories]
    lines.append("Restart QGIS, then look in the Processing Toolbox under Scripts > Wildfire GIS.")
    return CommandResult("\n".join(lines), {"folders": directories})


@click.group(commands=[install])
def qgis() -> None:
    """Add the tools to QGIS's Processing Toolbox."""
