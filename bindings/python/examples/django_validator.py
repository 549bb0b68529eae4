"""A Django validator that refuses breached passwords. Copy it into your project, and add:

AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django_validator.BreachedPasswordValidator",
        "OPTIONS": {
            "server": "wss://passwords.example",
            "provider": "passwords.pub",
            "policy": "sgx.toml",
        },
    },
]
"""

import logging
from typing import Any

import circlegame
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

logger = logging.getLogger(__name__)


class BreachedPasswordValidator:
    """Takes the options of `circlegame.Client`.

    If the dictionary has counts, a password passes while it was seen fewer than `min_count` times.
    """

    def __init__(self, min_count: int = 1, timeout: float = 5, **options: Any) -> None:
        self.min_count = min_count
        self.client = circlegame.Client(timeout=timeout, **options)

    @sensitive_variables()
    def validate(self, password: str, user: object = None) -> None:
        try:
            answer = self.client.password(password)
        except circlegame.Error as error:
            # A password that could not be checked is not known to be good.
            logger.error("cannot check a password: %s", error)
            message = _("Your password could not be checked. Please try again.")
            raise ValidationError(message, code="password_unchecked") from None
        is_rare = isinstance(answer.value, int) and answer.value < self.min_count
        if answer.listed and not is_rare:
            message = _("This password has appeared in a data breach.")
            raise ValidationError(message, code="password_breached")

    def get_help_text(self) -> str:
        return _("Your password must not have appeared in a data breach.")
