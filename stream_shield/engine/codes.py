"""Every reason code, gathered from admission and the controls, in the order that they run."""

from stream_shield.engine.controls.chain import CHAIN
from stream_shield.engine.handlers.proposals.admission_codes import ADMISSION
from stream_shield.engine.handlers.proposals.admission_codes import DATA_FAILURES as DATA_FAILURES

GUARDS: dict[str, dict[str, str]] = {
    title: {code.name: code.meaning for code in codes}
    for title, codes in [("Admission", ADMISSION), *((control.title, control.codes) for control in CHAIN)]
}
"""The chain as a reviewer reads it: each guard's codes, with their meanings."""

MEANINGS = {code: meaning for codes in GUARDS.values() for code, meaning in codes.items()}

BLAMELESS = frozenset(code.name for control in CHAIN for code in control.codes if code.is_blameless)
"""The chain's codes that are never the policy's doing, and so carry no penalty."""
