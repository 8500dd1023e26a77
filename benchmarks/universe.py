"""Times `limits check`, `diff` and `apply` for two accounts that are each permitted a universe of instruments.

Run from the repository's root: python -m benchmarks.universe
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from stream_shield.demo.broker.local_kafka import LocalKafka
from stream_shield.kafka.settings import Settings
from stream_shield.limits.instruments import read_limits
from stream_shield.limits.stored import pack_limits
from stream_shield.operations.sending import await_command
from tests.rig import Rig

LIMITS = """instruments = "universe.csv"
[defaults]
max_order_size = 1000
max_spread = 0.5
max_cumulative_qty = 50000
max_daily_qty = 500000
max_order_value = 100000
[firm]
max_inventory = 100000
[accounts.first]
policies = ["ppo"]
currency = "USD"
lists = ["all"]
[accounts.second]
policies = ["ppo"]
currency = "USD"
lists = ["all"]
"""


def save(folder, symbols, session, cap):
    """No two instruments have the same limits, which is the costly case."""
    rows = "".join(f"S{n},0.01,1,1,USD,{session},{cap + n}\n" for n in range(symbols))
    (folder / "universe.csv").write_text("symbol,tick,lot,multiplier,currency,session,max_inventory\n" + rows)
    (folder / "limits.toml").write_text(LIMITS)
    return folder / "limits.toml"


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--symbols", type=int, default=3000)
    parser.add_argument("--session", default="09:30-16:00 America/New_York", help="or a calendar, such as XNYS")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalKafka() as kafka,
        Rig(Settings(bootstrap_servers=kafka.address)) as rig,
    ):
        limits = read_limits(save(Path(scratch), args.symbols, args.session, cap=2000))
        print(f"published: {len(limits.text):,} bytes of text and {len(pack_limits(limits)):,} resolved")
        rig.init(limits.text)
        rig.spawn(stderr=subprocess.DEVNULL)
        assert not await_command(rig.connection, 0, [0], 120)
        tighter = save(Path(scratch), args.symbols, args.session, cap=1000)
        for action, *flags in ["check"], ["diff"], ["apply", "--based-on", "1", "--wait", "120"]:
            start, cpu = time.perf_counter(), cpu_seconds()
            ran = rig.cli("limits", action, tighter, *flags)
            assert ran.returncode == 0, ran.stderr
            print(f"limits {action:6} {time.perf_counter() - start:6.2f} s, {cpu_seconds() - cpu:6.2f} s of CPU")


if __name__ == "__main__":
    main()
