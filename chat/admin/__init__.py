from chat.admin import agents, chats, records, reports, users

__all__ = ["agents", "chats", "records", "reports", "users"]
