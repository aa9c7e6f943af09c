"""Turns cameras, video files and image directories into timestamped frames."""
