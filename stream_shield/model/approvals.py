"""The rule that two people must sign for looser limits, or for lifting a loss stop."""

import unicodedata


def is_second_person(by: str, approver: str | None) -> bool:
    """Whether both are names, and differ in more than case, accents and punctuation."""
    first, second = _letters(by), _letters(approver or "")
    return bool(first and second and first != second)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))
