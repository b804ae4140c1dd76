"""python -m models.claims COMMAND. The commands are in models/workshop/claims/."""

if __name__ == "__main__":
    from models.workshop.claims.parser import make_parser
    from models.workshop.commands import main

    raise SystemExit(main(make_parser()))
