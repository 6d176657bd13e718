"""A project of a test's own, set up through the admin as staff would, and an authenticator app."""

import base64
import hmac
import re
import time

from tests.support.client import fresh


class School:
    def __init__(self, staff, memory_mode="session", **settings):
        self.staff, self.server, self.desk = staff, staff.server, staff.browser_session()
        self.slug = fresh("project")
        self.group = staff.do("POST", "/groups", name=fresh("class"))
        self.save("project/add/", **self._fields() | settings)
        ((self.id,),) = self.server.sql(f"SELECT id FROM ai_projects WHERE slug = '{self.slug}'")
        self.agent = self.new_agent(memory_mode)
        self.pupil = self.new_pupil()

    def _fields(self):
        return {"name": self.slug, "slug": self.slug, "groups": self.group["id"]}

    def new_agent(self, memory_mode, **fields):
        return self.staff.new_agent(project=self.slug, memory_mode=memory_mode, **fields)

    def new_pupil(self):
        return self.staff.new_user(groups=[self.group["name"]])

    def save(self, path, **fields):
        answer = self.desk.submit(f"/admin/memory/{path}", **fields)
        assert answer.history, re.findall(r"errorlist.*?</ul>", answer.text)
        return answer

    def add_rule(self, action="flag", replies=False, **fields):
        judge = "classifier" if "policy" in fields else "phrases" if "phrases" in fields else "moderation"
        usual = {"name": "A rule", "project": self.id, "enabled": "on", "judge": judge, "action": action}
        usual |= {"on_replies" if replies else "on_messages": "on"}
        usual |= {"model": "anthropic/claude-haiku-4-5"} if judge == "classifier" else {}
        return self.save("rule/add/", **usual | fields)

    def add_webhook(self, url):
        """Return its secret."""
        occasions = ["flag", "report", "screening-down", "budget"]
        page = self.save("recipient/add/", webhook=url, project=self.id, occasions=occasions)
        return re.search(r"whsec_[^<]+", page.text)[0]

    def reports(self, columns="origin, reason"):
        return self.server.sql(f"SELECT {columns} FROM ai_reports WHERE project_id = {self.id} ORDER BY id")

    def waiting(self):
        own_rules = f"SELECT id FROM ai_rules WHERE project_id = {self.id}"
        return self.server.sql(f"SELECT id FROM ai_checks WHERE rule_id IN ({own_rules})")


def code_for(secret, steps_ahead=0):
    """As RFC 6238 has it."""
    digest = hmac.digest(base64.b32decode(secret), (int(time.time()) // 30 + steps_ahead).to_bytes(8), "sha1")
    start = digest[-1] & 15
    return f"{(int.from_bytes(digest[start : start + 4]) & 0x7FFFFFFF) % 10**6:06}"
