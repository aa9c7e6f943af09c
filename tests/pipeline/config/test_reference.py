import re

import pytest

from pipeline.config.loader import parse_config
from tests.support.config_reference import PAGE_PATH, render_page


def test_the_reference_documents_every_key_as_it_is_declared():
    assert PAGE_PATH.read_text() == render_page(), "run: python -m tests.support.config_reference"


@pytest.mark.parametrize("name", ["config.md", "sources.md"])
def test_the_toml_examples_are_valid(name):
    examples = re.findall(r"```toml\n(.*?)```", PAGE_PATH.with_name(name).read_text(), re.DOTALL)
    assert examples
    assert all(parse_config(example).cameras for example in examples)
