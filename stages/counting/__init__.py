"""Line crossings, turning movements, zone visits, speeds and size classes, from track points."""
