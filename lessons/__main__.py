"""python -m lessons copy | grade | build"""

import argparse
import sys
from pathlib import Path

from data.errors import InputError
from data.writing import check_writable
from models.workshop.messages import OneLineParser, explain

try:
    from lessons import build, grade, notebooks
except ModuleNotFoundError as error:
    sys.exit(f"error: {error.name} is not installed: pip install jupyter jupytext nbclient")


def make_parser() -> argparse.ArgumentParser:
    parser = OneLineParser(prog="python -m lessons", description="Hand out, grade and build the lessons.")
    commands = parser.add_subparsers(required=True)

    about = "Write the notebooks and the examples into a folder. A file that is already there is never overwritten."
    command = commands.add_parser("copy", help=about, description=about)
    command.add_argument("folder", metavar="DIR", type=Path)
    command.add_argument("--solutions", action="store_true", help="write the solved notebooks instead")
    command.set_defaults(run=_copy)

    about = "Write a table of marks for a class. This runs the students' code with your rights: it is no sandbox."
    command = commands.add_parser("grade", help=about, description=about)
    command.add_argument(
        "folder", metavar="FOLDER", type=Path, help="holds a notebook or a sub-folder for each student"
    )
    command.add_argument("--checks", metavar="FILE", type=Path, help="your own exercises, in place of the course's")
    command.add_argument("--out", metavar="FILE", type=Path, default=Path("marks.csv"), help="default: marks.csv")
    command.add_argument("--timeout", metavar="S", type=float, default=300, help="seconds a notebook; default: 300")
    command.set_defaults(run=_grade)

    about = "For authors: run the student notebooks whose source has changed, and save them in the package."
    command = commands.add_parser("build", help=about, description=about)
    command.add_argument("numbers", metavar="NN", type=int, nargs="*", help="which lessons; default: all")
    command.add_argument("--force", action="store_true", help="build them even if nothing has changed")
    command.set_defaults(run=_build)
    return parser


def main(argv: list[str] | None = None) -> None:
    args = make_parser().parse_args(argv)
    try:
        args.run(args)
    except (InputError, OSError) as error:
        sys.exit(explain(error))
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
        sys.exit(130)


def _copy(args: argparse.Namespace) -> None:
    if args.folder.is_file():
        raise InputError(f"{args.folder}: is a file; name a folder for the notebooks")
    notebooks.copy(args.folder, args.solutions)


def _grade(args: argparse.Namespace) -> None:
    if args.folder.is_file():
        raise InputError(f"{args.folder}: is a file; name the folder that holds the notebooks")
    if not 0 < args.timeout < float("inf"):
        raise InputError(f"--timeout must be a positive number of seconds, not {args.timeout:g}")
    if args.out.suffix.lower() != ".csv":
        raise InputError(f"--out {args.out}: the table is a CSV file, so its name must end in .csv")
    check_writable(args.out)  # before the first notebook is run
    if args.out.exists() and not grade.holds_marks(args.out):
        raise InputError(f"--out {args.out}: that file exists and is not an earlier table of marks; choose another")
    rows = []
    for row in grade.grade(args.folder, args.checks, args.timeout, skip=args.out):
        rows.append(row)
        grade.write_table(rows, args.out)  # after every notebook, so that stopping early loses nothing
        marks = f", {sum(v.passed for v in row.verdicts.values())} of {len(row.verdicts)}" if row.verdicts else ""
        print(f"{row.file}: {row.status}{marks}", flush=True)
    print(f"wrote {args.out}")


def _build(args: argparse.Namespace) -> None:
    sources = {int(name.partition("_")[0]): source for name, source in notebooks.sources().items()}
    if unknown := set(args.numbers) - sources.keys():
        raise InputError(f"there is no lesson {min(unknown)} in {notebooks.FOLDER / 'source'}")
    for number in args.numbers or sources:
        target = notebooks.FOLDER / f"{sources[number].stem}.ipynb"
        if args.force or build.why_stale(sources[number], target):
            build.build(sources[number], target)
            print(f"built {target.name}, {target.stat().st_size // 1000} kB")
        else:
            print(f"{target.name} is up to date")


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # a student's name may have any letter
    main()
