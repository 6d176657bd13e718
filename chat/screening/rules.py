"""Checking, saving and deleting a rule."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from chat import limits, providers
from chat.phrases import matching
from chat.screening import verdicts
from memory.models import Judge, Message, Project, Rule
from memory.storage import writing


def prepare(rule: Rule) -> None:
    """Raise ValidationError, by field, for a rule that could never match."""
    faults = _prepare_phrases(rule) if rule.judge == Judge.PHRASES else _prepare_model(rule)
    if not (rule.on_messages or rule.on_replies):
        faults["on_messages"] = _("Choose messages, replies or both.")
    if faults:
        raise ValidationError(faults)


def save(rule: Rule) -> None:
    with writing():
        projects = {rule.project_id, *Rule.objects.filter(pk=rule.pk).values_list("project", flat=True)}
        rule.failing_since, rule.fault = None, ""
        rule.save()
        if rule.enabled:
            rule.checks.update(due_at=0)  # since the change may have mended it
        else:
            _drop_checks(rule)
        _note_whether_screened(projects)


def delete(rule: Rule) -> None:
    with writing():
        _drop_checks(rule)
        rule.delete()
        _note_whether_screened({rule.project_id})


def _drop_checks(rule: Rule) -> None:
    """Show the replies that were waiting for it alone."""
    waiting = list(Message.objects.filter(checks__rule=rule, checks__is_awaited=True).only("role"))
    rule.checks.all().delete()
    for message in waiting:
        verdicts.release_if_passed(message)


def _note_whether_screened(project_ids: set[int]) -> None:
    for project in Project.objects.filter(pk__in=project_ids):
        project.is_screened = project.rules.filter(enabled=True).exists()
        project.save(update_fields=["is_screened"])


def _prepare_phrases(rule: Rule) -> dict[str, str]:
    lines = matching.lines_of(rule.phrases)
    rule.phrases = "\n".join(lines)
    if not 0 < len(lines) <= limits.PHRASES:
        return {"phrases": _("Give between 1 and %(limit)s phrases.") % {"limit": f"{limits.PHRASES:,}"}}
    for line in lines:
        if not 0 < len(list(matching.words_of(line))) <= matching.MOST_WORDS:
            sentence = _("A phrase needs between 1 and %(limit)s words, unlike this one: %(phrase)s")
            return {"phrases": sentence % {"limit": matching.MOST_WORDS, "phrase": line[:100]}}
    return {}


def _prepare_model(rule: Rule) -> dict[str, str]:
    is_moderation = rule.judge == Judge.MODERATION
    set_up = providers.configured()
    able = [name for name, each in set_up.items() if each.may_moderate or not is_moderation]
    if is_moderation and not rule.model:
        usual = (f"{name}/{each.moderation_model}" for name, each in set_up.items() if each.moderation_model)
        rule.model = next(usual, "")
    name, _slash, model = rule.model.partition("/")
    faults = {}
    if not (model and name in able):
        sentence = _("Give PROVIDER/MODEL. The providers that can do this are: %(names)s.")
        faults["model"] = sentence % {"names": ", ".join(able) or _("none")}
    if not (is_moderation or rule.policy):
        faults["policy"] = _("A model needs a policy to go by.")
    return faults
