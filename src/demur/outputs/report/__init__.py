"""Results as HTML that opens from disk, with no network."""

from demur.outputs.report.pages import (
    notebook_html,
    write_evaluation_page,
    write_index,
    write_report,
)

__all__ = ["notebook_html", "write_evaluation_page", "write_index", "write_report"]
