"""Split the source of a stack or a batch into separate sources."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from wildfire_gis.errors import InputError
from wildfire_gis.files import expand_paths, split_layer
from wildfire_gis.readers.discovery import RASTER_SUFFIXES, SIDECAR_SUFFIXES, get_source_label, get_suffix


def list_separate_sources(source: Any) -> list[str]:
    """Return each path that `source` matches, without sidecar files. A single directory gives the rasters in it."""
    items = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError("--stack and --batch need paths. Write sources that are in memory to files first.")
    sources: list[str] = []
    for pattern, layer in map(split_layer, items):
        paths = expand_paths(pattern)
        if len(items) == len(paths) == 1 and paths[0].is_dir():
            paths = [path for path in sorted(paths[0].iterdir()) if _is_raster_file(path)]
        elif len(items) > 1 or len(paths) > 1:
            paths = [path for path in paths if path.suffix.lower() == ".txt" or not SIDECAR_SUFFIXES.search(path.name)]
        sources += [f"{path}|layername={layer}" if layer else str(path) for path in paths]
    if not sources:
        raise InputError(f"{get_source_label(source)} holds no raster file. Give a glob, such as 'DIRECTORY/*/*.tif'.")
    return list(dict.fromkeys(sources))


def _is_raster_file(path: Path) -> bool:
    return path.is_file() and not path.name.startswith(".") and get_suffix(str(path)) in {*RASTER_SUFFIXES, ".zip"}


def name_sources(sources: list[str]) -> list[str]:
    """Return a name for each source: its layer or its file's stem, after the directory's name if they repeat.

    >>> name_sources(["a/dem.tif", "b/dem.tif", "era5.nc|layername=tp"])
    ['a_dem', 'b_dem', 'era5_tp']
    """
    paths = [Path(split_layer(source)[0]) for source in sources]
    layers = [split_layer(source)[1] for source in sources]
    stems = [
        f"{path.stem}_{Path(layer).name}" if layer else path.stem for path, layer in zip(paths, layers, strict=True)
    ]
    counts = Counter(stem.lower() for stem in stems)
    names = [
        f"{path.parent.name}_{stem}" if counts[stem.lower()] > 1 else stem
        for path, stem in zip(paths, stems, strict=True)
    ]
    sources_by_name: dict[str, str] = {}
    for name, source in zip(names, sources, strict=True):
        if (other := sources_by_name.setdefault(name.lower(), source)) != source:
            raise InputError(f"{other} and {source} would both be named {name!r}. Rename one, or narrow the path.")
    return names
