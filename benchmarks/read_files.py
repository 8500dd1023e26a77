"""How fast files are read, in CPU seconds, best of several. It runs under any release's Python.

python benchmarks/read_files.py quotes.csv.gz ticks.zip:time=1,bid=2,ask=3 --prices daily.csv
"""

import argparse
import time
from pathlib import Path

try:
    from stream_shield.clients.pacing import paced
    from stream_shield.files.quotes import QuoteFile
    from stream_shield.files.tables import TableOptions
    from stream_shield.training.calibration.prices import read_history
except ImportError:  # Where release 0.2.0 has them.
    from stream_shield.kafka.feed import paced
    from stream_shield.training.prices import read_history
    from stream_shield.wire.quote_file import QuoteFile
    from stream_shield.wire.tables import TableOptions


def count_quotes(path, options):
    return sum(map(len, paced(QuoteFile(path, None, options, "X"), float("inf"))))


def count_returns(path, options):
    return len(read_history(path, options).returns_pct)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quotes", nargs="*", metavar="FILE[:COLUMNS]")
    parser.add_argument("--prices", action="append", default=[], metavar="FILE[:COLUMNS]")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    for count, files in (count_quotes, args.quotes), (count_returns, args.prices):
        for file in files:
            name, _, columns = file.partition(":")
            options = TableOptions(dict(item.split("=") for item in columns.split(",") if item))
            seconds = []
            for _ in range(args.repeats):
                start = time.process_time()
                rows = count(Path(name), options)
                seconds.append(time.process_time() - start)
            print(f"{Path(name).name:28} {rows:9,} rows {min(seconds):8.3f} s {rows / min(seconds):10,.0f} a second")


if __name__ == "__main__":
    main()
