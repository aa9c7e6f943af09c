"""A seeded, signalized four-leg intersection: traffic, rendering, ground truth and scoring."""
