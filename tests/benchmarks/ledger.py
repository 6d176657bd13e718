"""The dashboard as the ledger grows, with 600 users' calls over 30 days."""

import time

from tests.benchmarks.crowds import a_school
from tests.benchmarks.measuring import median_ms
from tests.support.processes import until

USERS, DAYS = 600, 30


def days_ago(days, on_postgres):
    if on_postgres:
        return {"day": f"current_date - {days}", "started_at": f"now() - {days} * interval '1 day' - interval '2 min'"}
    return {
        "day": f"date('now', -{days} || ' days')",
        "started_at": f"datetime('now', -{days} || ' days', '-2 minutes')",
    }


def run(bench):
    server = bench.server().start()
    staff = server.administrator()
    a_school(server, staff, USERS)
    staff.say(staff.new_agent(), "c", "hello")
    server.kill()
    columns = "SELECT name FROM pragma_table_info('ai_model_calls')"
    if bench.postgres:
        columns = "SELECT column_name FROM information_schema.columns WHERE table_name = 'ai_model_calls'"
    copied = {name: f'call."{name}"' for (name,) in server.sql(columns) if name != "id"}
    verdict = "CASE n % 7 WHEN 0 THEN 'expired' WHEN 1 THEN 'first-turn' ELSE 'hit' END"
    copied |= {"user_id": f"2 + n % {USERS}", "chat_id": "NULL", "verdict": verdict}
    stored = 0
    for calls in bench.options.calls:
        copied |= days_ago(f"({DAYS - 1} - n / {(calls - stored) // DAYS + 1})", bench.postgres)
        server.sql(
            f"""WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < {calls - stored})
            INSERT INTO ai_model_calls ({", ".join(f'"{name}"' for name in copied)}) SELECT {", ".join(copied.values())}
            FROM numbers, (SELECT * FROM ai_model_calls ORDER BY id LIMIT 1) AS call"""
        )
        stored, began = calls, time.monotonic()
        desk = staff.on(server.start()).browser_session()
        behind = "SELECT (SELECT max(id) FROM ai_model_calls) - coalesce((SELECT up_to FROM ai_totalled), 0)"
        until(lambda behind=behind: time.sleep(1) or server.sql(behind)[0][0] < 100, "the totals", 1800)
        summing = time.monotonic() - began
        page = median_ms(lambda desk=desk: desk.open("/admin/dashboard/").raise_for_status())
        yield f"{calls:,} calls: dashboard {page:.0f} ms, once they were summed in the background, in {summing:.0f} s"
        server.kill()
