"""From a config to stored results. Nothing here knows a problem by name."""
