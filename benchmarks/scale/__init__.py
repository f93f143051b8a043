"""How time, memory and disk writes grow with the ledger."""
