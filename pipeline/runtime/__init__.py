"""The supervisor and the processes of a camera chain."""
