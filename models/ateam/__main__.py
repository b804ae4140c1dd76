"""python -m models.ateam COMMAND. The commands are in models/workshop/ateam/."""

if __name__ == "__main__":
    from models.workshop.ateam.parser import make_parser
    from models.workshop.commands import main

    raise SystemExit(main(make_parser()))
