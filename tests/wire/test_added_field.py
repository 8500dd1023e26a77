"""A contributor adds a field to a message's struct and schema, and for a command to its row in the audit table."""

import ast
import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def add_to_structs(path, names):
    lines = path.read_text().splitlines()
    for node in reversed(ast.parse(path.read_text()).body):
        if isinstance(node, ast.ClassDef) and node.name.lower() in names:
            lines.insert(node.end_lineno, "    note: str | None = None")
    path.write_text("\n".join(lines))


def add_note(folder):
    """It goes last in each struct, after `trace`, and first in each schema, so that no two orders agree."""
    files = [*folder.glob("schemas/*.avsc")]
    add_to_structs(folder / "stream_shield/model/messages.py", {file.stem for file in files})
    add_to_structs(folder / "stream_shield/review/archive/base.py", {"controlrow"})
    for file in files:
        schema = json.loads(file.read_text())
        schema["fields"].insert(0, {"name": "note", "type": ["null", "string"], "default": None, "doc": "A note."})
        file.write_text(json.dumps(schema))


def test_an_added_field_survives_every_framing_batch_size_and_stored_form(tmp_path):
    for name in "stream_shield", "schemas":
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    add_note(tmp_path)
    command = [sys.executable, "-m", "tests.wire.with_added_field"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == ["framings", "older_records", "state", "journal_and_incident"]
