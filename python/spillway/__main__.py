"""The spillway command, as the wheel installs it."""

import os
import sys

from ._child import binary


def main() -> None:
    os.execv(binary(), ["spillway", *sys.argv[1:]])


if __name__ == "__main__":
    main()
