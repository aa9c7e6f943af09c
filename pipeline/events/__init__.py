"""Motion, zone and scene-change events, their media, and their delivery to MQTT and a webhook."""
