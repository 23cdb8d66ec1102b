"""Separate installations that share only PostgreSQL and Redis, some killed under load."""
