"""An LLM answers the most useful rows, for a task to be fitted on."""
