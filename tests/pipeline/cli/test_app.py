import re

from typer.main import get_command

from pipeline.cli.app import create_app
from tests.support.runs import PROJECT_DIRECTORY, run_liac


def test_help_imports_no_heavy_library():
    result = run_liac("--help", environment={"PYTHONPROFILEIMPORTTIME": "1"})
    imported_names = set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))
    assert "typer" in imported_names and "simulate" in result.stdout
    assert imported_names.isdisjoint({"av", "cv2", "numba", "numpy", "pydantic", "rich", "zmq"})


def test_every_command_and_option_is_documented():
    _, *sections = (PROJECT_DIRECTORY / "docs/cli.md").read_text().split("\n## liac ")
    documented = {text.split()[0]: set(re.findall(r"`(--[a-z-]+)", text)) for text in sections}
    expected = {
        name: {option for parameter in command.params for option in parameter.opts if option.startswith("--")}
        for name, command in get_command(create_app()).commands.items()
    }
    assert documented == expected
