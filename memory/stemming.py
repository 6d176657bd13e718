"""The forms under which a word is indexed and sought.

Every word has one stem. It may also have looser forms, which find more and count for less. A script names the language
of most words. Latin letters do not, so a stored text is judged by its small words, and a query tries every language.
"""

import re
import threading
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache

import Stemmer

LOOSE = "~"  # ends a loose form, which so never matches another word's stem
SHORTEST = 3  # letters, of a loose form

# English stemming misses these.
_FAMILIES = """go went gone, buy bought, bring brought, think thought, teach taught, catch caught, make made,
    take took taken, give gave given, get got gotten, see saw seen, meet met, run ran, win won, lose lost,
    find found, feel felt, keep kept, write wrote written, speak spoke spoken, eat ate eaten, drink drank,
    drive drove driven, fly flew flown, begin began begun, break broke broken, choose chose chosen, come came,
    draw drew drawn, grow grew grown, know knew known, pay paid, say said, sell sold, send sent, sing sang
    sung, sleep slept, spend spent, swim swam, tell told, build built, hear heard, hold held, ride rode, wear
    wore worn, become became, forget forgot forgotten, child children, man men, woman women, person people,
    foot feet, tooth teeth, mouse mice, wife wives"""
_IRREGULAR = {form: family.split()[0] for family in _FAMILIES.split(",") for form in family.split()}

# Common words of each language, leaving out those that English or program code uses.
_SMALL_WORDS = {
    "basque": "eta bat dut ez dira dago baina ere zen dute nire",
    "catalan": "el els la les amb que és una per del molt però vaig",
    "czech": "je se na že jsem jsou pro ale jak který jsme mám",
    "danish": "og jeg det er en på ikke til af har med vi",
    "dutch": "het een de en ik van niet dat zijn voor op mijn heb",
    "esperanto": "la kaj estas mi ne por kun ĉu tio",
    "estonian": "ja ei et ma oli kui aga ka mis olen",
    "finnish": "ja ei että oli minä se mutta kun olen ovat myös",
    "french": "le la les des une est et je nous dans pour du que de il au sont",
    "german": "der das und ich ist nicht ein eine wir mit zu den sind habe für",
    "hungarian": "az és hogy nem egy van volt meg de csak ez",
    "indonesian": "yang dan di saya ini itu dengan untuk tidak ke dari kami",
    "irish": "agus tá bhí na ar mé sé le ag níl",
    "italian": "il la di che è non una sono gli per con ho le della",
    "lithuanian": "ir yra kad aš su į buvo bet iš kaip",
    "norwegian": "og jeg det er en på ikke til av har med vi",
    "polish": "nie się jest na że jak ale mam są oraz dla czy",
    "portuguese": "não uma que de da em um para com eu é meu minha",
    "romanian": "și în este de la cu nu pe un că sunt",
    "serbian": "je da se na su sam za od ali što kao",
    "sesotho": "ke le ho ka ea ba ya ha hore",
    "spanish": "el la los las que de en una es por con para del mis",
    "swedish": "och jag det är en på inte att av har med vi",
    "turkish": "ve bir bu için ile çok ben değil ama daha gibi mı",
}
_TELLING = {language: frozenset(listed.split()) for language, listed in _SMALL_WORDS.items()}
_ANY_TELLING = frozenset().union(*_TELLING.values())
_ENGLISH = frozenset("the and of to is that it for you with this are was have my not".split())  # noqa: SIM905
LATIN_LANGUAGES = tuple(_SMALL_WORDS)
MOST_LANGUAGES = 3  # of one text
_BY_SCRIPT = {
    "ARMENIAN": ("armenian",),
    "CYRILLIC": ("russian", "serbian"),
    "DEVANAGARI": ("hindi", "nepali"),
    "GREEK": ("greek",),
    "HEBREW": ("yiddish",),
    "TAMIL": ("tamil",),
}

# The Arabic article, with the particles that join it.
# It is removed repeatedly, because a word such as "ألوان" begins as the article does.
_ARTICLE = re.compile(r"^(?:(?:[وف]?[بك]?ال|[وف]?لل)(?=..))+")
_PARTICLES = ("و", "ف", "ب", "ل", "ك", "وب", "ول", "وك", "فب", "فل")
_PRONOUNS = ("هما", "كما", "ها", "هم", "هن", "كم", "نا", "ه", "ك", "ي")
_ENDINGS = ("تان", "تين", "يات", "ات", "ون", "ين", "ان", "وا", "يه", "يا", "ه", "ت", "ي", "ا")

_lock = threading.Lock()


def stem(folded: str) -> str:
    return _snowball("english", _IRREGULAR.get(folded, folded)) if folded.isascii() else _ARTICLE.sub("", folded)


def languages_of(words: set[str]) -> tuple[str, ...]:
    """Name the languages in Latin letters, other than English, that a text of these words is likeliest to be in."""
    telling = words & _ANY_TELLING
    if not telling:
        return ()
    counts = {language: len(telling & listed) for language, listed in _TELLING.items()}
    most = max(counts.values())
    if 2 * most < len(words & _ENGLISH):
        return ()
    return tuple(language for language, count in counts.items() if count == most)[:MOST_LANGUAGES]


def loose_forms(word: str, fold: Callable[[str], str], latin_languages: Iterable[str]) -> set[str]:
    """Return them for a lower-case word. It still has its accents, which the stemmers go by."""
    script = unicodedata.name(word[0], "").partition(" ")[0]
    if script == "ARABIC":
        forms = _arabic_forms(fold(word))
    else:
        languages = latin_languages if script == "LATIN" else _BY_SCRIPT.get(script, ())
        forms = {fold(_snowball(language, word)) for language in languages}
    return {form + LOOSE for form in forms if len(form) >= SHORTEST}


def _arabic_forms(word: str) -> set[str]:
    """Take off what joins a word's ends. A first letter may be a particle or its own, so both readings are kept.

    Snowball's stemmer picks one, and so gives "سيارتي" and "بسيارتي" different stems, and leaves "لأحمد" whole.
    """
    bare = _ARTICLE.sub("", word)
    readings = {bare}
    if bare == word:
        readings |= {word.removeprefix(particle) for particle in _PARTICLES}
    forms = set()
    for reading in readings:
        forms.add(_without(_ENDINGS, reading))
        forms.add(_without(_ENDINGS, _without(_PRONOUNS, reading)))
    return forms


def _without(endings: tuple[str, ...], word: str) -> str:
    for ending in endings:
        if word.endswith(ending) and len(word) - len(ending) >= SHORTEST:
            return word.removesuffix(ending)
    return word


def _snowball(language: str, word: str) -> str:
    with _lock:
        return str(_stemmer(language).stemWord(word))


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)
