"""The versions of the libraries that a result depends on, for the report's methods paragraph."""

import platform
from importlib.metadata import version

import pyproj
import rasterio


def list_library_versions(model_name: str) -> dict[str, str]:
    """Return each version by the library's name."""
    versions = {
        "Python": platform.python_version(),
        "GDAL": rasterio.__gdal_version__,
        "PROJ": pyproj.proj_version_str,
        "NumPy": version("numpy"),
        "scikit-learn": version("scikit-learn"),
    }
    if model_name == "boosted":
        import xgboost  # imported, because the distribution's name depends on the platform

        versions["XGBoost"] = xgboost.__version__
    return versions
