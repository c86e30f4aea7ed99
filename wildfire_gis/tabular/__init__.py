"""Models of plain tables, and stepwise selection."""
