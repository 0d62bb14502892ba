"""The rule table, the report, and its forms as text."""

from .report import Finding, Report, Run, Skipped, Summary, Waiver

__all__ = ["Finding", "Report", "Run", "Skipped", "Summary", "Waiver"]
