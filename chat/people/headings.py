"""The headings that lists of people have, in the languages and the school systems that save them."""

import re
from enum import StrEnum

from memory import words


class Column(StrEnum):
    USERNAME = "username"
    EMAIL = "email"
    FIRST_NAME = "first_name"
    LAST_NAME = "last_name"
    NAME = "name"
    GROUPS = "groups"
    TIER = "tier"
    DAILY_TOKEN_LIMIT = "daily_token_limit"
    MONTHLY_COST_LIMIT = "monthly_cost_limit"


_SPELLINGS = {
    Column.USERNAME: """username, usernames, user, user id, uid, login, login name, login id, logon name, account,
        account name, sAMAccountName, user principal name, upn, identifiant, utilisateur, nom d'utilisateur,
        benutzer, benutzername, anmeldename, usuario, nombre de usuario, gebruikersnaam, nome utente, اسم المستخدم,
        المستخدم""",
    Column.EMAIL: """email, emails, mail, email address, email addr, mail address, email id, primary email,
        school email, work email, courriel, mél, adresse email, adresse mail, adresse électronique, email adresse,
        emailadres, correo, correo electrónico, البريد, بريد, البريد الإلكتروني, بريد إلكتروني, الإيميل""",
    Column.FIRST_NAME: """first name, first, given name, forename, prénom, vorname, nombre, voornaam, nome,
        الاسم الأول""",
    Column.LAST_NAME: """last name, last, surname, family name, nom de famille, nachname, familienname, apellido,
        apellidos, achternaam, cognome, اسم العائلة, العائلة, اللقب, الاسم الأخير""",
    Column.NAME: """name, full name, display name, student, pupil, nom, nom complet, élève, naam, nombre completo,
        الاسم, الاسم الكامل, اسم الطالب""",
    Column.GROUPS: """groups, group, group name, class, classes, class name, form, tutor group, homeroom, cohort, team,
        department, groupe, groupes, classe, gruppe, gruppen, klasse, grupo, grupos, clase, groep, klas, gruppo,
        المجموعة, المجموعات, الصف, الفصل, الشعبة, القسم""",
    Column.TIER: "tier",
    Column.DAILY_TOKEN_LIMIT: "daily token limit",
    Column.MONTHLY_COST_LIMIT: "monthly cost limit",
}
_REMARK = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")  # such as "[Required]"
_WHOSE = re.compile(r"^(student|pupil|staff|employee|user)s?(?=.)")
LONGEST = 100


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, words.fold(text)))


_COLUMNS = {_letters(each): column for column, listed in _SPELLINGS.items() for each in listed.split(",")}


def column_of(heading: str) -> Column | None:
    if len(heading) > LONGEST:
        return None
    letters = _letters(_REMARK.sub("", heading))
    return _COLUMNS.get(letters) or _COLUMNS.get(_WHOSE.sub("", letters))
