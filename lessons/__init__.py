"""The course: its notebooks, the checks of their exercises, and the commands for teachers."""
