"""The plots and the PDF report of an agreement analysis."""
