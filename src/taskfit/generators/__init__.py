"""From the evidence for a task to an adapter."""
