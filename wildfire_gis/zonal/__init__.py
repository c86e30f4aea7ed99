"""Zonal statistics: a map by polygon, line and point, and on the fuel grid of a spread simulator."""
