from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class MemoryConfig(AppConfig):
    name = "memory"
    verbose_name = "Rawi"

    def ready(self) -> None:
        from memory import triggers  # it needs the models, which Django loads after this module

        pre_migrate.connect(triggers.drop, sender=self)
        post_migrate.connect(triggers.create, sender=self)
