"""The `servefit` command: hands over to the native program in this package."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "bin", "servefit")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
