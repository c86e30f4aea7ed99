"""Splits, metrics, baselines, and the cross-validation loop that maps and tables share."""
