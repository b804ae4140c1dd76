"""python -m models.fabir COMMAND. The commands are in models/workshop/fabir/."""

if __name__ == "__main__":
    from models.workshop.commands import main
    from models.workshop.fabir.parser import make_parser

    raise SystemExit(main(make_parser()))
