"""The exercises, their checks and the scoreboard."""
