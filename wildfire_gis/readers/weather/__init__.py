"""Dated monthly and daily series, such as weather by year."""
