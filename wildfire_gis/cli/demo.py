from pathlib import Path

import click

from wildfire_gis.cli._shared import PATH, CommandResult, build_command, build_command_result, overwrite_option


@build_command
@click.argument("directory", type=PATH, default="demo", metavar="[DIR]")
@overwrite_option
def demo(directory: Path, overwrite: bool) -> CommandResult:
    """Make a small synthetic landscape, and its maps and outlook. Needs no network."""
    from wildfire_gis.demo import NOTICE, compare_outlook_with_truth, compare_with_truth, write_demo
    from wildfire_gis.project.stages import run

    project_path = write_demo(directory, overwrite=overwrite)
    result = build_command_result(run(project_path, overwrite=overwrite))
    agreement = compare_with_truth(directory)
    agreement_text = (
        f"Against the true probability in {directory / 'truth.tif'}, the map has a correlation of "
        f"{agreement['correlation']:.2f} and {agreement['total']:.2f} times the total."
    )
    if outlook_agreement := compare_outlook_with_truth(directory):
        agreement_text += (
            "\nDry months raise the demo's fires by a known factor. On held-out years, the outlook at lead 1 has a "
            f"correlation of {outlook_agreement['correlation']:.2f} with it and {outlook_agreement['slope']:.2f} "
            "times its size."
        )
    data = {**result.data, "synthetic": True, "truth": agreement, "outlook_truth": outlook_agreement}
    return CommandResult(f"{result.text}\n\n{agreement_text}\n{NOTICE}", data)
