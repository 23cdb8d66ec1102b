"""The receivers that Hookkeeper is measured against. They import none of it."""
