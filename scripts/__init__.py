"""Helpers for the Makefile."""
