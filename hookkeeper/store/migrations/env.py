from alembic import context

from hookkeeper.store.schema import VERSION_TABLE

# `store.schema` owns the connection and its transaction.
attributes = context.config.attributes
context.configure(
    connection=attributes["connection"],
    target_metadata=attributes["metadata"],
    version_table=VERSION_TABLE,
)
context.run_migrations()
