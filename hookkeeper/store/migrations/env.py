from alembic import context

# `store.schema` owns the connection and its transaction.
attributes = context.config.attributes
context.configure(
    connection=attributes["connection"],
    target_metadata=attributes["metadata"],
)
context.run_migrations()
