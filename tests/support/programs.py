import pytest

from changegate.embedded.tools import find_program
from changegate.errors import Unavailable


def program(name, package):
    """From PATH or conda-forge; a test that cannot get it is skipped."""
    try:
        return find_program(name, package)
    except Unavailable as error:
        pytest.skip(str(error))
