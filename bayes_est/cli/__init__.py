"""The ``bayes-est`` command. Nothing heavy is imported until the arguments have been read."""

import re
import sys
import warnings
from collections.abc import Sequence

from bayes_est.cli.arguments import parse
from bayes_est.cli.streams import BAD_INPUT, INTERRUPTED, complain
from bayes_est.cli.wording import reworded
from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.lazy import imported
from bayes_est.runtime.interrupts import interruptible


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    given = sys.argv[1:] if argv is None else list(argv)
    words = [*given, *re.findall("`([^`]+)`", " ".join(given))]

    def say(kind: str, message: object) -> None:
        complain(kind, reworded(message, words))

    try:
        arguments = parse(given)
        arguments.words = words
        commands = imported("bayes_est.cli.commands").COMMANDS
        with interruptible(), warnings.catch_warnings():
            # The commands give the whole verdict, of which this warning is a part.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            return commands[arguments.command](arguments)
    except BayesEstError as error:
        say("error", error)
        return BAD_INPUT
    except KeyboardInterrupt:
        complain("stopped", "interrupted before the end")
        return INTERRUPTED
