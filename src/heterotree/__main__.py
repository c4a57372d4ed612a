"""`python -m heterotree`."""

from heterotree.cli import main

if __name__ == "__main__":
    main()
