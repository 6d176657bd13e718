from django.contrib.auth.hashers import Argon2PasswordHasher


class Argon2(Argon2PasswordHasher):
    """Argon2id with OWASP's settings. Django's own take 100 MiB and eight lanes, which a class would wait for."""

    memory_cost = 19 * 1024
    time_cost = 2
    parallelism = 1
