"""Output writers: rasters, tables, QGIS styles and projects, plots and the report."""
