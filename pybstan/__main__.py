"""``python -m pybstan`` is the `pybstan` command."""

from pybstan.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
