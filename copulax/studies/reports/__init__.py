"""A run's report: one HTML page, and its tables as CSV, Markdown and LaTeX."""

from copulax.studies.reports.page import rebuild_report, write_report

__all__ = ["rebuild_report", "write_report"]
