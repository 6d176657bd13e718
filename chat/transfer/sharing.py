"""Links to a chat as it stood, and a reader's own copy of one."""

from dataclasses import dataclass

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from chat import limits, wording
from chat.agents import lookup
from chat.calls import titles
from chat.conversations import admission, chats
from chat.documents.uploads import Upload
from chat.errors import Forbidden, NotFound, Refusal
from chat.rendering.viewing import SeenMessage, Viewer, as_seen
from chat.transfer import storing
from chat.transfer.tree import BadChat, Conversation, Node
from memory import branches, parts
from memory.models import UNFINISHED, Agent, Attachment, Chat, Message, Share, User
from memory.parts import Kind
from memory.scope import Scope, rules_of
from memory.storage import writing
from memory.values import clean


def share(chat: Chat, *, public: bool = False, with_files: bool = False) -> Share:
    """Make a link to the shown branch, up to its last finished reply. Earlier links stay as they were."""
    if chat.temporary:
        raise Refusal(_("A temporary chat cannot be shared."), "cannot_share")
    if public and not settings.RAWI_PUBLIC_SHARES:
        raise Forbidden(_("On this site, shared chats are only for people who are signed in."), "no_public_shares")
    admission.check_unlocked(chat)
    with writing(chat.user_id):
        finished = chat.messages.filter(shown=True, role="assistant").exclude(status__in=UNFINISHED)
        end = finished.order_by("-depth").first()
        if end is None:
            raise Refusal(_("This chat has no finished reply to share yet."), "cannot_share")
        snapshot = {"end": end, "title": _title_to_share(chat), "public": public, "with_files": with_files}
        if same := chat.shares.filter(**snapshot).first():
            return same
        if made_by(chat.user).count() >= limits.SHARES:
            sentence = _("At most %(limit)s links can be kept. Revoke some to make room.")
            raise Refusal(sentence % {"limit": f"{limits.SHARES:,}"}, "too_many_shares")
        return chat.shares.create(**snapshot)


def _title_to_share(chat: Chat) -> str:
    """Leave out a title that may come from what is not shared: a message since edited, or a file's name."""
    if chat.metadata.get(titles.RENAMED):
        return chat.title
    openings = list(chat.messages.filter(depth=0).values_list("parts", flat=True))
    if chat.metadata.get(titles.TITLED_BY_MODEL):
        return chat.title if len(openings) == 1 else ""
    return "" if chat.title in map(chats.title_from, openings) else chat.title


def made_by(user: User) -> QuerySet[Share]:
    return Share.objects.filter(chat__user=user).select_related("chat").order_by("-id")


def revoke(user: User, shares: QuerySet[Share]) -> int:
    with writing(user.pk):
        return shares.filter(chat__user=user).delete()[0]


def is_public(link: Share) -> bool:
    return link.public and bool(settings.RAWI_PUBLIC_SHARES)


@dataclass(frozen=True)
class Snapshot:
    """What a link shows now."""

    link: Share

    @classmethod
    def at(cls, key: str) -> "Snapshot | None":
        owner_is_active = Q(chat__user__owner=None) | Q(chat__user__owner__is_active=True)
        standing = Share.objects.filter(owner_is_active, chat__user__is_active=True, chat__locked=False)
        link = standing.filter(key=clean(key)).select_related("chat__agent", "chat__user", "end").first()
        return cls(link) if link else None

    @property
    def title(self) -> str:
        """A title is made from the first turn, so it goes if any version of that is hidden."""
        if self.link.chat.messages.filter(depth__lte=1, hidden=True).exists():
            return ""
        opening = self.messages().filter(depth=0).values_list("parts", flat=True).first() or []
        return self.link.title or chats.title_from(parts.of_kind(opening, Kind.TEXT))

    def messages(self) -> QuerySet[Message]:
        end = self.link.end
        return branches.path_of(self.link.chat, end).filter(depth__lte=end.depth).order_by("depth")

    def seen(self, message: Message) -> SeenMessage:
        viewer = Viewer.READER_WITH_FILES if self.link.with_files else Viewer.READER
        return as_seen(Scope.of_chat(self.link.chat), message, viewer)

    def files(self) -> QuerySet[Attachment]:
        shared = Attachment.objects.filter(message__in=self.messages().filter(hidden=False).values("pk"))
        return shared if self.link.with_files else shared.none()


def content_of(file: Attachment) -> bytes:
    """Of an image, readers get the copy that the model saw, which has lost where and when a photo was taken."""
    return bytes(file.image if file.image_type else file.data)


def continue_as(reader: User, snapshot: Snapshot) -> Chat:
    """Return the reader's own copy, which is made the first time. It no longer depends on the link."""
    conversation = Conversation(source="share", id=snapshot.link.key, title=snapshot.title, nodes=_nodes(snapshot))
    conversation.remembered = False  # or another person's words would pass for the reader's in their other chats
    if not conversation.nodes:
        raise NotFound(wording.NO_SUCH_SHARE, "share_not_found")
    chat_id = storing.id_of(reader, conversation)
    if not reader.chats.filter(session_id=chat_id).exists():
        agent = _agent_for(reader, snapshot.link.chat.agent)
        admission.check_limits(reader, agent)
        try:
            storing.store(reader, agent, conversation)
        except BadChat as error:
            raise Refusal(str(error), "cannot_continue") from None
    chat = chats.get(reader, chat_id)
    chats.announce_change(chat)
    return chat


def _nodes(snapshot: Snapshot) -> list[Node]:
    nodes: list[Node] = []
    files = snapshot.files()
    for message in snapshot.messages().filter(hidden=False):
        content = snapshot.seen(message).parts
        keys = [parts.file_key(part) for part in parts.of_kind(content, Kind.FILE)]
        stored = files.filter(key__in=keys).order_by("id") if keys else ()
        said = [part for part in content if parts.kind_of(part) is not Kind.FILE]
        # The mark keeps an address in them from counting as one that the reader typed.
        node = Node(message.key, nodes[-1].id if nodes else None, message.role, [*said, parts.copied_mark()])
        node.uploads = [Upload(file.name, content_of(file)) for file in stored]
        nodes.append(node)
    return nodes


def _agent_for(reader: User, original: Agent) -> Agent:
    usable = [agent for agent in lookup.usable_by(reader) if rules_of(agent).keeps_chats]
    if not usable:
        raise Refusal(_("No agent is available"), "agent_unavailable")
    return original if original in usable else usable[0]
