"""The out-of-memory lab: flood mini's viewer in a child process, and measure each fix."""

from lesson_kit.flood.charts import plot, table
from lesson_kit.flood.fixes import FIXES
from lesson_kit.flood.jobs import heredoc_client
from lesson_kit.flood.lab import run, run_each
from lesson_kit.flood.trial import Trial

__all__ = ["FIXES", "Trial", "heredoc_client", "plot", "run", "run_each", "table"]
