"""The networks that turn what is known of a task into an adapter."""
