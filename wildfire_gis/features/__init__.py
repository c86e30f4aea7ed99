"""Derive predictors and training samples from a Stack: spatial lags, seasonal statistics and fire history."""

MAX_LAG = 30  # defined here so that the settings schema can import it without NumPy
