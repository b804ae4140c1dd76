"""The course: its notebooks, the checks of their exercises, and the commands for teachers."""

from lessons.checks import check
from lessons.exercise import Exercise
from lessons.listing import show

__all__ = ["Exercise", "check", "show"]
