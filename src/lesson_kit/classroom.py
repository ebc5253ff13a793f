"""What every handout imports."""

from lesson_kit.course.study import start_assignment

__all__ = ["start_assignment"]
