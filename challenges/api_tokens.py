"""Creates and checks API tokens. Only a hash is stored, so a copy of the database gives no access."""

import hashlib
import secrets
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.utils import timezone

from challenges.models import ApiToken, User

MAX_TOKENS = 20
# Recording every use would turn each read into a database write.
RECORD_USE_EVERY = timedelta(minutes=5)


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def make_token(user: User, name: str) -> tuple[ApiToken, str]:
    """Create a token. Return it with its secret, which cannot be shown again."""
    if user.api_tokens.count() >= MAX_TOKENS:
        raise ValidationError(f"An account may have {MAX_TOKENS} tokens. Revoke one first.")
    secret = f"ms_{secrets.token_urlsafe(30)}"
    return user.api_tokens.create(name=name, digest=hash_secret(secret), ending=secret[-4:]), secret


def find_token(secret: str) -> ApiToken | None:
    token = ApiToken.objects.select_related("user").filter(digest=hash_secret(secret), user__is_active=True).first()
    now = timezone.now()
    if token and (token.used_at is None or now - token.used_at > RECORD_USE_EVERY):
        ApiToken.objects.filter(pk=token.pk).update(used_at=now)
    return token
