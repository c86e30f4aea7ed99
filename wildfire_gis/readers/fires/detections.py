"""Clustering of satellite detections into fires."""

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.geodesy import MEAN_RADIUS_KM

LINK_KM = 2.0  # two MODIS pixels
LINK_DAYS = 5  # cloud and smoke hide a fire for several days


def convert_to_sphere(longitude: Array, latitude: Array) -> Array:
    """Return Earth-centred spherical coordinates in km, whose distances hold across the antimeridian."""
    longitude = np.radians(longitude)
    latitude = np.radians(latitude)
    x = np.cos(latitude) * np.cos(longitude)
    y = np.cos(latitude) * np.sin(longitude)
    return MEAN_RADIUS_KM * np.column_stack([x, y, np.sin(latitude)])


def find_first_detections(points: Array, days: Array, hours: Array) -> Array:
    """Return a mask of the detections that start a fire.

    The detections of one day are clustered by single linkage at LINK_KM. A cluster is a new fire unless it is within
    LINK_KM of a detection of the previous LINK_DAYS, so fires that later merge still count once each.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    # Position breaks ties, so that the order of the rows does not matter.
    order = np.lexsort((*points.T, hours, days))
    points = points[order]
    days = days[order]
    is_first = np.zeros(len(order), dtype=bool)
    for day in np.unique(days):
        window_start, start, end = np.searchsorted(days, [day - LINK_DAYS, day, day + 1])
        day_points = points[start:end]
        pairs = KDTree(day_points).query_pairs(LINK_KM, output_type="ndarray")
        adjacency = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(day_points), len(day_points)))
        _, cluster_labels = connected_components(adjacency, directed=False)
        distance, _ = KDTree(points[window_start:start]).query(day_points, distance_upper_bound=LINK_KM)
        clusters, first_indices = np.unique(cluster_labels, return_index=True)
        is_new = ~np.isin(clusters, cluster_labels[np.isfinite(distance)])
        is_first[order[start + first_indices[is_new]]] = True
    return is_first
