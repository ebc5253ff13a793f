"""The lab of notebook 10. Its code is in `extras/flood`."""

from lesson_kit.extras.flood import FIXES, Trial, heredoc_client, plot, run, run_each, table

__all__ = ["FIXES", "Trial", "heredoc_client", "plot", "run", "run_each", "table"]
