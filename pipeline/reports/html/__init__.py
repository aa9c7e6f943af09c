"""The printable, self-contained HTML report."""
