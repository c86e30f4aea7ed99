"""The project file and its stages."""
