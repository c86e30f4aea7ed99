"""Readers of fire records in any schema. A ledger counts every record that is excluded."""
