"""Cuts a script that shows a fault down to a few moves, and writes it as files for `stream-shield simulate`."""

import re
from itertools import groupby

from stream_shield.wire.lines import event_line
from tests.world.world import World


def play(terms, script):
    return World(terms).play(script)


def join_waits(script):
    joined = []
    for is_wait, group in groupby(script, key=lambda move: move[0] == "wait"):
        moves = [*group]
        joined += [("wait", round(sum(seconds for _, seconds in moves), 6))] if is_wait else moves
    return joined


def shrink(terms, script, rule, play):
    """A script that breaks the same rule, and from which no single move can be left out."""

    def breaks(moves):
        return rule in play(terms, moves).auditor.faults

    size = max(1, len(script) // 2)
    while True:
        start, before = 0, len(script)
        while start < len(script):
            chunk = script[start : start + size]
            waited = round(sum(move[1] for move in chunk if move[0] == "wait"), 6)
            # Leaving out the chunk's waits too would shift every later move, and so often hide the fault.
            options = [[], [("wait", waited)]] if waited and len(chunk) > 1 else [[]]
            kept = next((each for each in options if breaks(script[:start] + each + script[start + size :])), chunk)
            script = script[:start] + kept + script[start + size :]
            start += len(kept)
        if breaks(joined := join_waits(script)):
            script = joined
        if size == 1 and len(script) == before:
            return script
        size = max(1, size // 2)


def report(terms, script, rule, parent, play=play):
    """Shrinks the script and writes it to a folder in `parent`. Returns an account for a person to read."""
    script = shrink(terms, script, rule, play)
    world, folder = play(terms, script), parent / re.sub(r"\W+", "-", rule)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "limits.toml").write_text(world.first_limits)
    lines = (event_line(event, at) if event else b'{"type":"tick","at":%d}\n' % at for at, event in world.events)
    (folder / "events.jsonl").write_bytes(b"".join(lines))
    moves = [f"  {name}({', '.join(map(repr, arguments))})" for name, *arguments in script]
    command = f"stream-shield simulate {folder / 'events.jsonl'} --limits {folder / 'limits.toml'}"
    account = "\n".join(
        [f"FAULT: {rule}", f"  {world.auditor.faults[rule]}", f"  holdings: {terms.holdings}", *moves, command]
    )
    (folder / "finding.txt").write_text(account + "\n")
    return account
