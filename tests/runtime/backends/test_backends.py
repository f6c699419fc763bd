import re

import pytest
from commands import REPO

from mmedge.runtime.backends import BACKEND_PRECISIONS, get_engine_class


def test_backend_precisions_match_the_documented_table():
    page = (REPO / "docs/deployment.md").read_text()
    section = page.partition("\n## Back ends\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \|([^|]*)\|", section, re.MULTILINE)
    assert {backend: tuple(re.findall(r"`(\w+)`", cell)) for backend, cell in rows} == BACKEND_PRECISIONS


@pytest.mark.parametrize("backend", BACKEND_PRECISIONS)
def test_engine_supports_the_precisions_of_its_backend(backend):
    engine_class = get_engine_class(backend)
    assert engine_class.backend_name == backend
    supported, implemented = set(engine_class.get_supported_precisions()), set(BACKEND_PRECISIONS[backend])
    assert implemented - {"bf16"} <= supported <= implemented  # bf16 depends on the CPU
