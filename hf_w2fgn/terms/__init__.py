"""Term lists: reading them, finding their terms in texts, and linking entities to their codes."""
