"""An evaluation as one HTML file that opens offline."""

from pathlib import Path

import msgspec

from stream_shield.engine.codes import MEANINGS
from stream_shield.pages.html import packed, write_page
from stream_shield.training.evaluation import wording
from stream_shield.training.evaluation.result import Evaluation

TEMPLATE = Path(__file__).with_name("page") / "evaluation.html"


def write_evaluation(result: Evaluation, path: Path) -> None:
    data = packed(msgspec.json.encode(result))
    write_page(TEMPLATE, path, {}, result=result, wording=wording, meanings=MEANINGS, data=data)
