from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate

from memory import triggers


class MemoryConfig(AppConfig):
    name = "memory"
    verbose_name = "Rawi"

    def ready(self) -> None:
        pre_migrate.connect(triggers.drop, sender=self)
        post_migrate.connect(triggers.create, sender=self)
