from memory.models.accounts import TokenSession, User
from memory.models.agents import DEFAULT_PROJECT, Agent, AgentVersion, Mode, Project
from memory.models.chats import UNFINISHED, Attachment, Chat, Message, Status, Window
from memory.models.ledger import ModelCall, Outcome, ProjectMonth, Purpose
from memory.models.moderation import AuditEntry, Report

__all__ = [
    "DEFAULT_PROJECT",
    "UNFINISHED",
    "Agent",
    "AgentVersion",
    "Attachment",
    "AuditEntry",
    "Chat",
    "Message",
    "Mode",
    "ModelCall",
    "Outcome",
    "Project",
    "ProjectMonth",
    "Purpose",
    "Report",
    "Status",
    "TokenSession",
    "User",
    "Window",
]
