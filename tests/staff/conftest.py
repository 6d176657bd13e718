"""These tests run in this process, on a small fixed cast."""

from functools import cache
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Group
from django.test.client import Client, ClientHandler

from chat.accounts import tokens
from chat.agents import ready_made
from memory.models import Agent, Attachment, Chat, Document, Folder, Message, ModelCall, Note, Report, User


def new_chat(owner, name="c", text="SECRET WORDS"):
    agent = Agent.objects.get(slug="anthropic")
    chat = Chat.objects.create(user=owner, agent=agent, session_id=name, title=text)
    said = {"chat": chat, "user": owner, "parts": [{"type": "text", "text": text}]}
    question = Message.objects.create(**said, role="user", depth=0, client_id="q")
    reply = Message.objects.create(**said, role="assistant", depth=1, client_id="a", parent=question)
    file = Attachment.objects.create(message=question, name="a.txt", media_type="text/plain", tokens=1, data=b"x")
    report = Report.objects.create(message=reply, reason="rude", user=owner, project=agent.project)
    call = ModelCall.objects.create(user=owner, chat=chat, agent=agent, version=agent.version, project=agent.project)
    note = Note.objects.create(user=owner, project=agent.project, text=text, source=question, quote=text)
    folder = Folder.objects.create(user=owner, name="Folder")
    document = Document.objects.create(
        user=owner, folder=folder, address=name, size=1, status="ready", pages=1, scan_tokens=1
    )
    document.scans.create(page=0, tokens=1, image=b"x", media_type="image/jpeg")
    owned = {"file": file, "report": report, "call": call, "note": note, "folder": folder, "document": document}
    return SimpleNamespace(chat=chat, question=question, reply=reply, **owned)


@cache
def shared_handler():
    """One for all clients, since loading the middleware lists every static file."""
    return ClientHandler(enforce_csrf_checks=False)


def signed_in(user):
    """Make a client with both a session and a token, or with neither for None."""
    client = Client(headers={"Authorization": f"Bearer {tokens.issue(user)['access']}"} if user else {})
    client.handler = shared_handler()
    if user:
        client.force_login(user)
    return client


@pytest.fixture
def cast(db):
    ready_made.ensure()
    owner, stranger = User.objects.create_user("owner"), User.objects.create_user("stranger")
    moderator, administrator = (
        User.objects.create_user("moderator", is_staff=True),
        User.objects.create_superuser("administrator"),
    )
    moderator.groups.add(Group.objects.get(name=ready_made.MODERATORS))
    return SimpleNamespace(
        owner=owner, stranger=stranger, moderator=moderator, administrator=administrator, **vars(new_chat(owner))
    )
