"""Exercises for the notebooks, and the assignment, worksheet and marks made from them."""

from lesson_kit.classroom.study import (
    check,
    exercise,
    hint,
    progress,
    solution,
    start_assignment,
    student,
)

__all__ = ["check", "exercise", "hint", "progress", "solution", "start_assignment", "student"]
