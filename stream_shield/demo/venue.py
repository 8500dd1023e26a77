"""The venue that `PaperOms` takes. It is the one that policies train on."""

from stream_shield.training.venue import BookKey, Report, Venue

__all__ = ["BookKey", "Report", "Venue"]
