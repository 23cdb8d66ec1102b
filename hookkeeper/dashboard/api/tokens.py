from flask import Blueprint
from pydantic import Field

from hookkeeper.dashboard.access import actor
from hookkeeper.dashboard.api.base import Input, Items, Reply, Time, endpoint, found
from hookkeeper.operations import tokens
from hookkeeper.settings.dashboard import Role
from hookkeeper.store import tokens as stored
from hookkeeper.store.tables.access import TokenState

blueprint = Blueprint("tokens", __name__)


class Token(Reply):
    id: int
    name: str
    role: Role
    state: TokenState
    created_by: str
    created_at: Time
    expires_at: Time | None
    revoked_at: Time | None
    used_at: Time | None = Field(description="Noted at most once an hour.")


class CreatedToken(Token):
    secret: str = Field(description="Shown only this once.")


class NewToken(Input):
    name: str = Field(min_length=1, max_length=tokens.NAME_LENGTH)
    role: Role
    expires_in_days: int | None = Field(None, ge=1, le=tokens.LONGEST_DAYS)


@blueprint.get("/tokens")
@endpoint("admin")
def list_tokens() -> Items[Token]:
    """List every token, without its secret."""
    return Items[Token].model_validate({"items": stored.newest_first()})


@blueprint.post("/tokens")
@endpoint("admin", status=201)
def create_token(body: NewToken) -> CreatedToken:
    """Create a token."""
    token, secret = tokens.create(body.name, body.role, actor(), body.expires_in_days)
    return CreatedToken(**dict(Token.model_validate(token)), secret=secret)


@blueprint.post("/tokens/<int:id>/revoke")
@endpoint("admin")
def revoke_token(id: int) -> Token:
    """Stop a token from working, at once."""
    token = found(stored.get(id), "token")
    tokens.revoke(token, actor())
    return Token.model_validate(token)
