"""SQLite files, each owned by one thread."""
