"""The SQLite store of an output directory."""
