"""The process that receives the results of all cameras: store, metrics, status and events."""
