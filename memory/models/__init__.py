from memory.models.accounts import ApiKey, TokenSession, User
from memory.models.agents import DEFAULT_AGENT, DEFAULT_PROJECT, Agent, AgentVersion, Mode, Project
from memory.models.chats import UNFINISHED, Attachment, Chat, Message, Status
from memory.models.documents import Document, Passage, Readiness, Scan
from memory.models.features import Features, SearchService
from memory.models.folders import Folder
from memory.models.ledger import WARMING, ModelCall, Outcome, ProjectMonth, Purpose, Reliance
from memory.models.moderation import AuditEntry, Rating, Report
from memory.models.notes import Note, Reading
from memory.models.providers import KnownModel, ProviderKind, StoredProvider
from memory.models.saved_prompts import SavedPrompt
from memory.models.search import Backlog, Embedding, Source, Vector
from memory.models.shares import Share
from memory.models.warmth import WarmChat, WarmPrefix
from memory.models.windows import Summary, SummarySource, Window

__all__ = [
    "DEFAULT_AGENT",
    "DEFAULT_PROJECT",
    "UNFINISHED",
    "WARMING",
    "Agent",
    "AgentVersion",
    "ApiKey",
    "Attachment",
    "AuditEntry",
    "Backlog",
    "Chat",
    "Document",
    "Embedding",
    "Features",
    "Folder",
    "KnownModel",
    "Message",
    "Mode",
    "ModelCall",
    "Note",
    "Outcome",
    "Passage",
    "Project",
    "ProjectMonth",
    "ProviderKind",
    "Purpose",
    "Rating",
    "Readiness",
    "Reading",
    "Reliance",
    "Report",
    "SavedPrompt",
    "Scan",
    "SearchService",
    "Share",
    "Source",
    "Status",
    "StoredProvider",
    "Summary",
    "SummarySource",
    "TokenSession",
    "User",
    "Vector",
    "WarmChat",
    "WarmPrefix",
    "Window",
]
