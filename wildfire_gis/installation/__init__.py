"""Installing the QGIS Processing scripts, and checking the installation."""
