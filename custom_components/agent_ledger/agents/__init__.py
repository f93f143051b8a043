"""Conversation agents: the LLM API, its tools, and sentences for built-in Assist."""
