import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.fuzzing import corrupt_content, make_valid_files, read_with_all_parsers


@pytest.fixture(scope="module")
def valid_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fuzzing")
    return directory / "damaged", make_valid_files(directory)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=20)
@given(seed=st.integers(0, 2**32))
def test_corrupt_file_loads_or_raises_input_error(valid_files, seed):
    path, contents = valid_files
    for content in contents.values():
        path.write_bytes(corrupt_content(content, random.Random(seed)))
        read_with_all_parsers(path)
