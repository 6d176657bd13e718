from memory.models.accounts import ApiKey, Browser, TokenSession, User, Welcome
from memory.models.agents import DEFAULT_AGENT, DEFAULT_PROJECT, Agent, AgentVersion, Mode, Project
from memory.models.chats import UNFINISHED, Attachment, Chat, Message, Status
from memory.models.documents import Document, Passage, Readiness, Scan
from memory.models.features import Features, SearchService
from memory.models.folders import Folder
from memory.models.groups import GroupLimits, GroupMonth, Invitation
from memory.models.holds import HeldChat, HeldFile, HeldMessage
from memory.models.ledger import WARMING, ModelCall, Outcome, ProjectMonth, Purpose, Reliance
from memory.models.moderation import AuditEntry, Origin, Place, Rating, Report
from memory.models.notes import Note, Reading
from memory.models.outbox import Delivery, Occasion, Recipient
from memory.models.providers import KnownModel, ProviderKind, StoredProvider
from memory.models.saved_prompts import SavedPrompt
from memory.models.screening import Check, Judge, Rule
from memory.models.search import Backlog, Embedding, Source, Vector
from memory.models.shares import Share
from memory.models.site import Site
from memory.models.totals import DayTotal, Totalled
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
    "Browser",
    "Chat",
    "Check",
    "DayTotal",
    "Delivery",
    "Document",
    "Embedding",
    "Features",
    "Folder",
    "GroupLimits",
    "GroupMonth",
    "HeldChat",
    "HeldFile",
    "HeldMessage",
    "Invitation",
    "Judge",
    "KnownModel",
    "Message",
    "Mode",
    "ModelCall",
    "Note",
    "Occasion",
    "Origin",
    "Outcome",
    "Passage",
    "Place",
    "Project",
    "ProjectMonth",
    "ProviderKind",
    "Purpose",
    "Rating",
    "Readiness",
    "Reading",
    "Recipient",
    "Reliance",
    "Report",
    "Rule",
    "SavedPrompt",
    "Scan",
    "SearchService",
    "Share",
    "Site",
    "Source",
    "Status",
    "StoredProvider",
    "Summary",
    "SummarySource",
    "TokenSession",
    "Totalled",
    "User",
    "Vector",
    "WarmChat",
    "WarmPrefix",
    "Welcome",
    "Window",
]
