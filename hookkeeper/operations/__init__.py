"""What people do, from a page, the API or a command. Each is audited."""
