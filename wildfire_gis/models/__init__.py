"""Estimators on arrays, their registry and their archive format. This package has no map concepts."""
