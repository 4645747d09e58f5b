"""``python -m rplab``."""

from rplab.cli import main

if __name__ == "__main__":
    main()
