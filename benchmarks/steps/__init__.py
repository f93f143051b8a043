"""Durable steps through Agent Ledger, timed beside DBOS and LangGraph."""
