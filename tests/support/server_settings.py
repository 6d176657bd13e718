"""The real settings, but with quick password hashing, since tests make hundreds of users."""

from config.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
