"""Mark a class's work. docs/marking.md describes what the teacher sees.

Who sent what        files, students, roster
What was set         syllabus, work
What to run          notebook, statements, plan
Running it safely    marking, which starts a sandbox, in which the runner works; progress, for a stopped run
The whole class      results, command
What is written      sheets, pages
"""

from lessons.grade.command import add_command

__all__ = ["add_command"]
