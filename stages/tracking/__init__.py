"""Multi-object tracking from silhouettes and the corners that move inside them."""
