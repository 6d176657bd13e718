from memory.models.accounts import TokenSession, User
from memory.models.agents import Agent, AgentVersion, Mode, Project
from memory.models.chats import Attachment, Chat, Message, Status, Window
from memory.models.ledger import ModelCall, ProjectMonth
from memory.models.moderation import AuditEntry, Report

__all__ = [
    "Agent",
    "AgentVersion",
    "Attachment",
    "AuditEntry",
    "Chat",
    "Message",
    "Mode",
    "ModelCall",
    "Project",
    "ProjectMonth",
    "Report",
    "Status",
    "TokenSession",
    "User",
    "Window",
]
