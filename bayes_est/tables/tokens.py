"""How numbers and names are spelt, in a table's cells and in a formula."""

import re

NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"

TOKEN = re.compile(rf"""`[^`]+`|'[^']*'|"[^"]*"|{NUMBER}(?![\w.])|[\w.]+|\*\*|\|\||[<>=!]=|\S""")

NAME = re.compile(r"`[^`]+`|(?:[^\W\d]|\.[^\W\d])[\w.]*")

QUOTING = "Put a name with spaces, symbols or a leading digit in back-quotes, as in `body mass`."
