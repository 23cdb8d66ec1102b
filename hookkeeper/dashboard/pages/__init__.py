"""The pages. Each module's `blueprint` is served."""
