"""Names of the media in a camera's directory."""

MASK_DIRECTORY_NAME = "masks"
VIDEO_FILE_NAME = "annotated.mp4"
VIDEO_FILE_PATTERN = "annotated*.mp4"  # A live camera starts a numbered file with each chain and each hour.
MEDIA_DIRECTORY_NAMES = (MASK_DIRECTORY_NAME, "thumbnails", "snapshots", "clips")
