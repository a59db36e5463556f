"""Run an experiment in supervised workers, here or on a cluster."""
