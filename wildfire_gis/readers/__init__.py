"""Readers that convert input files to typed sources."""
