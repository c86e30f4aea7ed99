"""Sources of any CRS and resolution, put on one grid as a Stack of GeoTIFFs."""
