import pytest


@pytest.fixture(params=[1, -1], ids=["long", "short"])
def side(request):
    return request.param
