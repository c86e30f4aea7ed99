"""The ownership check for outputs. A file is replaced only if the same job wrote it and it is unmodified."""

from wildfire_gis.ownership.transaction import (
    OutputTransaction,
    check_output,
    check_outputs,
    open_project_scope,
    stage_output,
    stage_outputs,
)

__all__ = ["OutputTransaction", "check_output", "check_outputs", "open_project_scope", "stage_output", "stage_outputs"]
