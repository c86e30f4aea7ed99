"""Raster readers: pixels, georeferencing, time steps, units and legends."""
