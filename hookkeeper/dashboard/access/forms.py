"""What the pages for users and tokens share."""

from flask import request

from hookkeeper.errors import UserError
from hookkeeper.settings.dashboard import ROLES, Role


def chosen_role() -> Role:
    for role in ROLES:
        if role == request.form.get("role"):
            return role
    raise UserError(f"Choose a role: {', '.join(ROLES)}.")
