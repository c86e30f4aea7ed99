"""The `wildfire-gis` command. Each command imports its numerical libraries only when it runs."""

import click

from wildfire_gis import __version__
from wildfire_gis.cli import (
    align,
    compare,
    convert,
    demo,
    doctor,
    evaluate,
    explain,
    features,
    fetch,
    fit,
    ignitions,
    info,
    init,
    outlook,
    predict,
    qgis,
    report,
    run,
    select,
    summarize,
    tune,
)

# In the order that --help lists them.
COMMANDS = (
    demo.demo,
    init.init,
    fetch.fetch,
    run.run,
    align.align,
    features.features,
    fit.fit,
    evaluate.evaluate,
    predict.predict,
    outlook.outlook,
    explain.explain,
    report.report,
    summarize.summarize,
    ignitions.ignitions,
    compare.compare,
    tune.tune,
    select.select,
    convert.convert,
    info.info,
    doctor.doctor,
    qgis.qgis,
)


class OrderedGroup(click.Group):
    """A group that lists its commands in registration order instead of alphabetically."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=OrderedGroup, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="wildfire-gis")
def main() -> None:
    """Map the probability of wildfire ignition, by cell and month. Begin with `wildfire-gis demo`."""
