"""Agent Ledger: durable runs and agent memory for Home Assistant."""
