"""The workshop: commands and flags, run folders, threads and MPI, sweeps and reports.

It makes training safe and convenient, and holds none of the mathematics. It imports the textbook, and a student does
not need to read it. docs/architecture.md says what each file is for.
"""
