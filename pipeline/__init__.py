"""All I/O: command line, config, ingest, transport, storage, metrics, reports and the console."""
