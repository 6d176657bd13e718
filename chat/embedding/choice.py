"""Which embedding model the site uses. The database says, so that all processes agree; the environment wins."""

from django.conf import settings

from memory import vectors
from memory.models import Embedding
from memory.storage import writing


def is_fixed() -> bool:
    return bool(settings.RAWI_EMBEDDING_MODEL)


def put_in_force(*, afresh: bool = False) -> None:
    """Follow the environment, or else the admin's choice. A new model, or `afresh`, has everything embedded again.

    Turning it off keeps the vectors, which may have been paid for, so turning it on again only fills the gaps.
    """
    Embedding.get()
    with writing():
        site = Embedding.objects.select_for_update().get()
        wanted = settings.RAWI_EMBEDDING_MODEL or site.chosen
        if wanted == site.model and not afresh:
            return
        if wanted and (afresh or wanted != site.made_with):
            site.generation += 1
            site.made_with = wanted
            site.yardstick = b""
        site.model = wanted
        site.fault = ""
        site.save()
        if wanted:
            vectors.queue_everything()
