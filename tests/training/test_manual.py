import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
PAGE = "".join((DOCS / name).read_text("utf-8") for name in ("training.md", "objectives.md"))


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), ids=lambda code: len(code))
def test_the_manuals_examples_run_and_their_assertions_hold(code, monkeypatch):
    monkeypatch.chdir(DOCS.parent)
    exec(code, {})


def test_the_service_imports_nothing_of_training():
    code = "import sys, stream_shield.cli.run, stream_shield.service.loop; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "stream_shield.engine.controls.chain" in loaded
    assert not loaded & {"stream_shield.training", "gymnasium", "matplotlib", "scipy", "statsmodels"}
