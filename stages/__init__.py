"""Computation: arrays and a timestamp in, arrays and records out."""
