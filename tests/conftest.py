from pathlib import Path

import pytest

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"


@pytest.fixture(scope="session")
def reference():
    """The folder of outside answers (NIST, posteriordb), which lies beside the checkout."""
    if not REFERENCE.is_dir():
        pytest.skip("reference answers absent: ../shared/reference")
    return REFERENCE
