"""Numbers as people spell them: `1,234.5`, `1.234,5`, `1 234,5`, `(500)`, `500-`, `−500`, `$12`."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal

NO_VALUE = frozenset({"", "null", "none", "na", "n/a", "#n/a", "nat", "\\n", "-", "--", "–", "—", "."})
"""What exports write, in lower case, in place of a number or a time that they do not have."""

_TIDY = str.maketrans("−–\u00a0\u202f\u2009’", "--   '", "$€£¥")
_SPELLINGS = {
    mark: re.compile(
        rf"(?=.*\d)(\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}})(?:[{mark}](\d*))?(e[-+]?\d{{1,3}})?"
    )
    for mark, group in (".,", ",.")
}
_MAX_CHARS = 100


class AmbiguousNumberError(ValueError):
    def __init__(self, choices: str) -> None:
        super().__init__(f"could be {choices}: give --decimal point or --decimal comma")
        self.choices = choices


def readings(text: str) -> dict[str, str]:
    """The number in plain form, for each decimal mark under which the text is one."""
    text, sign = text.translate(_TIDY).strip().lower(), ""
    if len(text) > _MAX_CHARS:
        return {}
    if text.startswith("(") and text.endswith(")"):
        text, sign = text[1:-1], "-"
    elif text.startswith(("-", "+")):
        text, sign = text[1:], text[0]
    elif text.endswith("-"):
        text, sign = text[:-1], "-"
    text = text.strip()
    if text in ("nan", "inf", "infinity", "∞"):
        return dict.fromkeys(_SPELLINGS, sign + text.replace("∞", "inf"))
    found = {}
    for mark, spelling in _SPELLINGS.items():
        if (match := spelling.fullmatch(text)) and (match[1] or match[2]):
            whole = "".join(filter(str.isdigit, match[1]))
            found[mark] = f"{sign}{whole}{'.' + match[2] if match[2] else ''}{match[3] or ''}"
    return found


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those cells that can be read in one way only."""
    marked = (readings(cell) for cell in cells if "." in cell or "," in cell)
    return {mark for found in marked if len(found) == 1 for mark in found}


class Numbers:
    """Reads one column, which has one decimal mark. Raises `ValueError` with the end of a sentence about the cell.

    `look_ahead` is called at most once, when a cell such as `1,200` comes before any that shows the mark.
    """

    def __init__(self, mark: str | None, look_ahead: Callable[[], str | None]) -> None:
        self._mark = mark
        self._look_ahead = look_ahead

    def number(self, text: str) -> float:
        if self._mark == "." or text.isdecimal():
            try:
                return float(text)
            except ValueError:
                pass
        return float(self._plain(text))

    def integer(self, text: str) -> int:
        if text.isdecimal() and len(text) < 19:
            return int(text)
        value = self.exact(text)
        if value != value.to_integral_value() or not -(2**63) <= value < 2**63:
            raise ValueError("is not a whole number of 64 bits")
        return int(value)

    def exact(self, text: str) -> Decimal:
        value = Decimal(self._plain(text))
        if not value.is_finite():
            raise ValueError("is not a finite number")
        if int(value.as_tuple().exponent) > 0:
            raise ValueError("has lost its last digits, as spreadsheets cause: export the column as text")
        return value

    def _plain(self, text: str) -> str:
        found = readings(text)
        if not found:
            raise ValueError("is not a number")
        if len(found) == 2 and found["."] == found[","]:
            return found["."]
        self._mark = self._mark or (next(iter(found)) if len(found) == 1 else self._look_ahead())
        if self._mark is None:
            raise AmbiguousNumberError(f"{found['.']} or {found[',']}")
        if self._mark not in found:
            raise ValueError(f"does not fit the column's decimal mark {self._mark!r}: spell all its numbers one way")
        return found[self._mark]
