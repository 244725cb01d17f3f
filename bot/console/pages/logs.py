"""The audit log, and token use per person and day."""

from datetime import date, timedelta

from aiohttp import web

from bot.console.access import PAGE_ROWS, Pages, Viewer, admins
from engine.db import audit
from engine.errors import UserError
from engine.people.staff import Scope

USAGE_DAYS = 14
ACTIONS = {
    "view": "查看",
    "forward": "转告",
    "console.sign_in": "登录",
    "console.link": "生成登录链接",
    "staff.save": "修改人员",
    "staff.remove": "移除人员",
    "account.code": "生成绑定码",
    "account.bind": "绑定账号",
    "account.unbind": "解绑账号",
    "skill.save": "保存技能",
    "skill.remove": "停用技能",
    "message.resend": "重发消息",
    "message.dismiss": "不再重发",
    "rating.review": "复核回答",
    "skill.resume": "启用技能",
    "token.create": "创建 API 令牌",
    "token.revoke": "吊销 API 令牌",
    "person.export": "导出个人数据",
    "person.erase": "删除个人数据",
    "memory.forget": "清除记忆",
}

pages = Pages()


@pages.get("/audit", admins)
async def audit_log(viewer: Viewer) -> web.Response:
    db, actor, subject = viewer.engine.db, viewer.field("actor"), viewer.field("subject")
    ids, codes = await audit.ids_of(db, actor), await audit.codes_of(db, subject)
    rows, paging = viewer.paged(await audit.latest(db, ids, codes, viewer.offset, PAGE_ROWS + 1))
    # An entry does not record its sites, so its participants are shown only to someone who may see every site.
    studies = {row["study"] for row in rows if row["study"] and viewer.caller.may_see(Scope(row["study"]))}
    labels = ACTIONS | {key: text for feature in viewer.process.features for key, text in feature.audit_actions.items()}
    return viewer.render(
        "audit", entries=rows, paging=paging, actor=actor, subject=subject, open_studies=studies, actions=labels
    )


@pages.get("/usage", admins)
async def token_use(viewer: Viewer) -> web.Response:
    db, today = viewer.engine.db, viewer.now.date()
    try:
        day = date.fromisoformat(viewer.field("day")) if viewer.field("day") else today
    except ValueError:
        raise UserError("日期应写成 2027-01-31 这样。") from None
    days = [today - timedelta(back) for back in reversed(range(USAGE_DAYS))]
    totals = await db.fetch("SELECT day, sum(tokens)::bigint FROM token_use WHERE day >= $1 GROUP BY day", days[0])
    sql = f"""SELECT coalesce(name, staff_id) AS name, tokens FROM token_use LEFT JOIN staff ON id = staff_id
              WHERE day = $1 ORDER BY tokens DESC, staff_id OFFSET $2 LIMIT {PAGE_ROWS + 1}"""
    people, paging = viewer.paged(await db.fetch(sql, day, viewer.offset))
    return viewer.render(
        "usage",
        day=day,
        totals=dict.fromkeys(days, 0) | {on: tokens for on, tokens in totals if on <= today},
        people=people,
        paging=paging,
        cap=viewer.engine.limits.tokens_per_day,
    )
