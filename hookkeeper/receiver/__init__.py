"""The public endpoint: bound, verify, identify, commit, answer."""
