"""Settings, threads, progress and messages."""
