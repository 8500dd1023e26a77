"""`stream-shield run` as a child process that never outlives this one."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from stream_shield.demo import reaper
from stream_shield.errors import ShieldError
from stream_shield.files.text import printable

STOP_TIMEOUT_SEC = 10


@contextmanager
def shield_process(flags: Sequence[str], environment: Mapping[str, str]) -> Iterator[Callable[[], None]]:
    """Yields a check that raises if the shield has ended. Leaving lets it finish its transactions."""
    watch = [sys.executable, "-I", "-S", reaper.__file__]
    run = [sys.executable, "-P", "-m", "stream_shield", "run", *flags]
    # Sessions of their own keep Ctrl-C from them, so that things stop in order.
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(watch, stdin=subprocess.PIPE, bufsize=0, start_new_session=True) as watcher,
        subprocess.Popen(
            run, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        ) as shield,
    ):

        def check() -> None:
            if shield.poll() is not None:
                log.seek(0)
                lines = [printable(line[:400]) for line in log.read().decode(errors="replace").splitlines()[-4:]]
                raise ShieldError("\n  ".join([f"the shield ended with status {shield.returncode}; its log:", *lines]))

        assert watcher.stdin
        try:
            watcher.stdin.write(b"%d\n" % shield.pid)
            yield check
        finally:
            try:
                shield.terminate()
                with suppress(subprocess.TimeoutExpired):
                    shield.wait(STOP_TIMEOUT_SEC)
            finally:
                shield.kill()
                watcher.stdin.write(b"\n")
