"""A desk's own quotes, in JSON."""

from stream_shield.model.messages import Quote
from stream_shield.wire.json import JsonCodec, load_json
from stream_shield.wire.reshaping import QuoteShape, Reshaper


class MappedJsonCodec(JsonCodec[Quote]):
    def __init__(self, shape: QuoteShape) -> None:
        super().__init__(Quote)
        self._reshape = Reshaper(Quote, shape)

    def _parse(self, value: bytes) -> Quote:
        return self._reshape(load_json(value))
