"""Images and video made from analyzed frames: masks, annotated video, overlays and layer views."""
