"""The rule table, the report, and its forms as text."""

from .report import Finding, Outcome, Report, Run, Skipped, Summary, Waiver

__all__ = ["Finding", "Outcome", "Report", "Run", "Skipped", "Summary", "Waiver"]
