from importlib import import_module

from django.contrib.admin import apps

PAGES = (
    "agents",
    "projects",
    "providers",
    "known_models",
    "embedding",
    "features",
    "saved_prompts",
    "chats",
    "reports",
    "held_chats",
    "rules",
    "recipients",
    "users",
    "groups",
    "invitations",
    "looks",
    "keys",
    "records",
)


class StaffAdminConfig(apps.AdminConfig):
    default = False
    default_site = "chat.admin.site.StaffSite"

    def ready(self) -> None:
        super().ready()
        # Each registers its models with the site, which can be made only now that the models are loaded.
        for name in PAGES:
            import_module(f"chat.admin.{name}")
