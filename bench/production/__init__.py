"""Servers that map, inherit or hold open far more than they change."""
