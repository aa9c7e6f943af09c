"""What passes between processes: ZeroMQ messages, shared memory and wake-up pipes."""
