"""One module per command, each with a Typer-annotated function `run_command`."""
