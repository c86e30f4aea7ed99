"""Redraw conus.png and qgis-*.png with QGIS itself. It needs QGIS's desktop program, and xvfb-run.

python docs/images/draw.py CONUS_OUTPUT_DIRECTORY STATES.gpkg [COMMAND THAT STARTS QGIS]
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from wildfire_gis.installation.qgis import install_scripts

IMAGES_DIRECTORY = Path(__file__).resolve().parent
# Disable the news feed, font downloads and update checks, so that QGIS makes no network request.
SETTINGS = r"""[core]
NewsFeed\httpsfeedqgisorg\disabled=true
httpsfeedqgisorg\disabled=true
[app]
projections\promptWhenMultipleTransformsExist=false
news-feed\items\httpsfeedqgisorg\disabled=true
plugin_installer\checkOnStart=false
[Projections]
promptWhenMultipleTransformsExist=false
[fonts]
downloadMissingFonts=false
[plugin-manager]
automatically-check-for-updates=false
"""


def main(output: str, states: str, *qgis: str) -> None:
    with TemporaryDirectory() as temporary_directory:
        profile = Path(temporary_directory, "profiles", "default")
        (profile / "QGIS").mkdir(parents=True)
        (profile / "QGIS" / "QGIS3.ini").write_text(SETTINGS)
        install_scripts(str(profile))
        paths = {
            "output": str(Path(output).resolve()),
            "states": str(Path(states).resolve()),
            "images": temporary_directory,
        }
        options = [
            "--nologo",
            "--noversioncheck",
            "--profiles-path",
            temporary_directory,
            "--code",
            IMAGES_DIRECTORY / "draw_in_qgis.py",
        ]
        subprocess.run(
            ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1200x24", *(qgis or ["qgis"]), *options],
            env={**os.environ, "DRAW_PATHS": json.dumps(paths), "PROJ_NETWORK": "OFF", "TMPDIR": temporary_directory},
            check=True,
        )
        for image_path in Path(temporary_directory).glob("*.png"):
            quantized = (
                Image.open(image_path)
                .convert("RGB")
                .quantize(method=Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
            )
            quantized.save(IMAGES_DIRECTORY / image_path.name, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
