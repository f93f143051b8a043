"""The integration's actions: schemas and handlers."""
