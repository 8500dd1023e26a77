"""The `[rates]` table of a limits file: how each book's currency becomes its account's."""

from typing import Any

from stream_shield.model.exact import LARGEST
from stream_shield.model.messages import MAX_NAME


class Rates:
    def __init__(self, table: object, faults: list[str]) -> None:
        """`"USD/JPY" = 150` says that a dollar costs 150 yen, and `"USD/JPY" = "USDJPY"` that this symbol quotes it."""
        self._faults = faults
        self._rates: dict[tuple[str, str], float | str] = {}
        if not isinstance(table, dict):
            faults.append("rates: must be a table, written [rates]")
            return
        for pair, rate in table.items():
            base, slash, quoted = pair.partition("/")
            is_symbol = isinstance(rate, str) and 0 < len(rate) <= MAX_NAME
            if not (base and slash and quoted) or (quoted, base) in self._rates:
                faults.append(f'rates.{pair}: must name two currencies, as in "USD/JPY", and each pair once')
            elif is_symbol or (type(rate) in (int, float) and 1e-9 <= rate <= LARGEST):
                self._rates[base, quoted] = rate if is_symbol else float(rate)
            else:
                faults.append(f"rates.{pair}: must be a number above zero, or the symbol whose quotes give it")

    def between(self, currency: str, home: str | None, account: str) -> dict[str, Any]:
        """The settings that a book in `currency` gains, in an account whose currency is `home`."""
        if home is not None:
            for pair, is_inverse in ((currency, home), False), ((home, currency), True):
                if pair in self._rates:
                    return {"rate": self._rates[pair], "rate_is_inverse": is_inverse}
        if home is None:
            fault = f"accounts.{account}.currency: is required, since a book of the account names its own"
        else:
            fault = f'rates: needs "{home}/{currency}" or "{currency}/{home}", for the books of account {account}'
        if fault not in self._faults:
            self._faults.append(fault)
        return {}
