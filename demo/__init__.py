"""A real Home Assistant to kill, and simulated devices that outlive it."""
