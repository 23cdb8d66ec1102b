"""Write a migration from the difference between the models and the existing migrations.

python -m scripts.write_migration 0002 "Add notes"
"""

import sys
import tempfile
from pathlib import Path

from alembic import command

from hookkeeper import settings
from hookkeeper.app import create_app
from hookkeeper.store import schema

if __name__ == "__main__":
    revision, message = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        app = create_app(settings.parse({}, Path(folder, "none")))
        with app.app_context():
            schema.migrate()
            command.revision(schema.alembic_config(), message, autogenerate=True, rev_id=revision)
