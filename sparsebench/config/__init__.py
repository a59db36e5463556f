"""Read a config into an experiment, and list the runs that it asks for."""
