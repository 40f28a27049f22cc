import pytest
from hypothesis import settings

import cobasis as cb
from cobasis._model import CountsMethod
from helpers import METHODS, Case, ViewCase, example

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
cb.settings.progress = False


@pytest.fixture
def adata():
    return example()


def named(condition):
    return [name for name, method in METHODS.items() if condition(method)]


@pytest.fixture(params=METHODS)
def any_case(request):
    """Each method in turn. A test that takes this, or a fixture below, is part of those methods' contract."""
    method = METHODS[request.param]
    return ViewCase(method) if method.spec.reads == "views" else Case(method)


@pytest.fixture(params=named(lambda method: method.spec.reads != "views"))
def case(request):
    """Each method on batches."""
    return Case(METHODS[request.param])


@pytest.fixture(params=named(lambda method: method.spec.reads == "features"))
def feature_case(request):
    """Each method on batches that reads X or a layer."""
    return Case(METHODS[request.param])


@pytest.fixture(params=named(lambda method: issubclass(method, CountsMethod)))
def counts_case(request):
    """Each method that normalises counts itself."""
    return Case(METHODS[request.param])


@pytest.fixture(params=named(lambda method: method.spec.reads == "views"))
def view_case(request):
    """Each method on views."""
    return ViewCase(METHODS[request.param])


@pytest.fixture(params=named(lambda method: method.spec.response))
def supervised_case(request):
    """Each method that predicts."""
    return ViewCase(METHODS[request.param])
