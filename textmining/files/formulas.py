"""Escapes the cells of CSV and TSV files, so that a spreadsheet does not run them as formulas."""

import re

# In many locales a spreadsheet splits rows at semicolons. It then ignores the quotation marks around a cell, so a
# new cell may also begin after a line break.
_CELL_START = r"(^|[;\t\r\n])"
# Apostrophes count as part of a formula, so that `unescape_formulas` can tell ours from the text's own.
_FORMULA = r"""(?=[ "']*[=+@-])"""
_UNESCAPED, _ESCAPED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")
# Corpora write -, -1 or -1|D003 where an identifier is missing. Other tools expect these, and they can run nothing.
_HARMLESS = re.compile(r"-[0-9]*(\|[\w:-]+)*")


def escape_formulas(cell: str) -> str:
    """Put an apostrophe wherever a formula could begin."""
    return cell if _HARMLESS.fullmatch(cell) else _UNESCAPED.sub(r"\1'", cell)


def unescape_formulas(cell: str) -> str:
    """Undo `escape_formulas` exactly."""
    return _ESCAPED.sub(r"\1", cell) if "'" in cell else cell
