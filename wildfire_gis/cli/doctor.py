from wildfire_gis.cli._shared import CommandResult, build_command
from wildfire_gis.errors import InputError


@build_command
def doctor() -> CommandResult:
    """Check GDAL, PROJ, the extras and the QGIS tools, and say how to fix each."""
    from wildfire_gis.installation.doctor import check_installation

    checks = check_installation()
    lines = []
    width = max(len(check.name) for check in checks)
    for check in checks:
        lines.append(f"{check.state:<7} {check.name:<{width}}  {check.detail}")
        if check.fix:
            lines.append(f"{'':<{width + 10}}{check.fix}")
    if broken_names := [check.name for check in checks if check.state == "broken"]:
        raise InputError("\n".join([f"Not working: {', '.join(broken_names)}.", *lines]))
    return CommandResult("\n".join(lines), {"checks": [check._asdict() for check in checks]})
