"""Asight's reports as data frames, and the analysis of a whole job's ranks."""

from asight.report import Report, open
from asight.tools import AsightError

__version__ = "0.1.0"
__all__ = ["AsightError", "Report", "open"]
