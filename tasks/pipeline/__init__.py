"""Joins the stages into steps with receipts. It knows nothing of doit."""

from .steps import Pipeline, RejectedError, TargetPipeline

__all__ = ["Pipeline", "RejectedError", "TargetPipeline"]
