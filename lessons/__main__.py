"""python -m lessons copy | engine | grade | site | build"""

import argparse
import sys

from data.errors import InputError
from models.workshop.messages import OneLineParser, explain

try:
    from lessons import engine, grade
    from lessons.publish import build, handout, site
except ModuleNotFoundError as error:
    sys.exit(f"error: {error.name} is not installed: pip install jupyter jupytext nbclient")


def make_parser() -> argparse.ArgumentParser:
    parser = OneLineParser(prog="python -m lessons", description="Hand out, grade and build the lessons.")
    commands = parser.add_subparsers(required=True)

    handout.add_command(commands)
    engine.add_command(commands)
    grade.add_command(commands)
    site.add_command(commands)
    build.add_command(commands)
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


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # a student's name may have any letter
    main()
