import pytest
from hypothesis import settings

import cobasis as cb
from helpers import METHODS, Case, example

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
cb.settings.progress = False


@pytest.fixture
def adata():
    return example()


@pytest.fixture(params=METHODS)
def case(request):
    """Each method in turn. A test that takes this is part of every method's contract."""
    return Case(METHODS[request.param])


@pytest.fixture(params=[name for name, method in METHODS.items() if method.spec.reads == "features"])
def feature_case(request):
    """Each method that reads X or a layer."""
    return Case(METHODS[request.param])


@pytest.fixture(params=[name for name, method in METHODS.items() if "values" in method().get_params()])
def counts_case(request):
    """Each method that normalises counts itself."""
    return Case(METHODS[request.param])
