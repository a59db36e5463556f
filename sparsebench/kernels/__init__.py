"""Compiled pieces that several algorithms share."""
