"""Saves what is drawn in the console into the TOML config."""
