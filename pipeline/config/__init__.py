"""The TOML config: its schema, its validation and the command-line overrides."""
