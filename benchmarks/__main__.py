"""``python -m benchmarks COMMAND``. A command is a module with ``main(arguments)``."""

import argparse
import importlib

COMMANDS = {
    "speed": "time bayes_est and its peers from a data frame to precise posterior means",
    "process": "the same, and then as whole new processes with warm and with empty caches",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        epilog="\n".join(f"{name:12}{purpose}" for name, purpose in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see COMMAND --help")
    chosen = parser.parse_args()
    importlib.import_module(f"benchmarks.{chosen.command}").main(chosen.arguments)


if __name__ == "__main__":
    main()
