"""Tables, migrations, state transitions and search: all SQL on our own database."""
