"""The English in which memories are usually written. Other languages are compared word by word."""

from functools import lru_cache

_SYNONYMS = """
like love enjoy prefer preference favourite favorite favour favor fan fond keen adore want wish
have has had own owner diagnosed suffer
use eat drink take wear
live reside resident residence based located home hometown town city moved relocated
work employed employer employee job occupation profession
contact reach communicate communication notify notification receive sent send get
name named called addressed known
age aged old
phone telephone mobile call
child children kid
mother mum mom
father dad
boss manager managers
lead manage
doctor physician gp
car vehicle automobile drive
bike bicycle cycle
flat apartment
film movie
parcel package
deliver ship shipment
short brief concise succinct terse
long detailed lengthy thorough
answer reply response respond
buy bought purchase
learn study student lesson course class
food cuisine dish meal
seat sit
mode theme
pay paid payment
married wedding
travel trip fly flight
run jog
speak fluent
teach taught
birthday birth born
holiday vacation
big large
begin start
afraid scared fear frightened
max maximum limit
colour color
gray grey
week weekly
day daily
month monthly
year yearly annual annually
euro eur
dollar usd
pound gbp
kg kilo kilogram
km kilometre kilometer
"""
# The sentence model takes the words of each line for one another.
_ALTERNATIVES = """
like have live work allergic afraid visit origin buy sell rent need learn teach
morning afternoon evening night noon
am pm
weekday weekend
hour minute day week month year
euro dollar pound yen franc
kg gram pound km mile metre meter
vegetarian vegan pescatarian
allergic intolerant
peanut nut almond walnut
email phone text sms post letter mail chat
short long medium
small medium big
early late
before after
above below over under
more less
max minimum
high low
left right
formal informal casual
increase decrease
begin finish end cancel renew pause
accept reject decline
pass fail
win won lose lost
open close
married divorced single engaged widowed
male female man woman boy girl
north south east west
"""
_RELATIONS = """mother father parent sister brother sibling son daughter child baby wife husband
partner spouse girlfriend boyfriend grandmother grandfather aunt uncle cousin niece nephew friend
colleague coworker boss manager neighbour neighbor roommate dog cat pet assistant"""
_NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NUMBERS = dict(zip(_NUMBERS.split(), [*range(20), *range(20, 100, 10)], strict=True))
NUMBERS |= {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "once": 1, "twice": 2}
MONTHS = """january february march april may june july august september october november
december""".split()  # noqa: SIM905
CALENDAR = {*MONTHS, *_set("monday tuesday wednesday thursday friday saturday sunday")} - {"may"}
FILLER = _set(
    """a about actually all also always an and any anymore are as at be been being both by can
    currently getting goes going
    customer customers d did do does each especially every for from generally he her hers
    herself him himself his i in into is it its just ll longer m me mentioned mentions method much
    my now of on one's or our per person please quite re really recently s said says she should so
    some stated states still that the their them themselves there these they this those through to
    typically up user users usually ve very via was we were when which who whose will with would you
    your al con de del el en es la las los mi para por que se su un una usuario y das dem den der
    die ein eine ich im ist mit nutzer und von zu au aux des du est et je l le les mon pour une
    utilisateur ao com da em meu o os um uma utilizador"""
)
POSSESSIVES = _set("my his her their your our s")
NEGATIONS = _set(
    """not no never without neither nor none non cannot unable stopped quit avoid avoids avoiding
    refuse refuses except rarely hardly seldom least abstains declined
    nunca jamas sin nao sem nenhum ne pas jamais sans nicht nie kein keine
    keinen ohne 不 没 无"""
)
DISLIKES = _set("dislike dislikes disliked hate hates hated detest detests loathe loathes")


@lru_cache(8192)
def _stem(word: str) -> str:
    for endings, kept in (("ies ied ing ed es e s", 3), ("ation ence ment ic er y i", 4)):
        for ending in endings.split():
            if word.endswith(ending) and len(word) - len(ending) >= kept:
                word = word.removesuffix(ending)
                break
        word = word[:-1] if len(word) > 3 and word[-1] == word[-2] else word
    return word.removesuffix("er") if len(word) > 5 else word  # "delivery" and "deliver"


_GROUPS = [line.split() for line in _SYNONYMS.strip().splitlines()]
_EXACT = {word: group[0] for group in _GROUPS for word in group}
_BY_STEM = {_stem(word): head for word, head in _EXACT.items() if word not in ("moved", "based")}


def key_of(word: str) -> str:
    """The same for a word's forms and its synonyms."""
    return _EXACT.get(word) or _BY_STEM.get(_stem(word)) or _stem(word)


RELATIONS = frozenset(map(key_of, _RELATIONS.split()))
ATTITUDES = frozenset(map(key_of, ("like", "need", "afraid", "allergic")))
# Words that a memory may leave out, each with the verbs that it may then have in their place.
LIGHT: dict[str, set[str]] = {
    "like": {"use", "contact", "name"},
    "have": {"use", "age", "name"},
    "use": {"like", "have"},
    "work": {"have"},
    "contact": {"like", "use"},
    "name": {"like", "have", "use"},
    "age": {"have"},
    "play": {"like"},
}
_RIVALS = [set(map(key_of, line.split())) for line in _ALTERNATIVES.strip().splitlines()]
_RIVALS.append(set(RELATIONS))
KNOWN = frozenset({*_EXACT.values(), *(key for line in _RIVALS for key in line)})


def differ(one: str, other: str) -> bool:
    """Whether two keys are known to mean different things."""
    short, long = sorted((one, other), key=len)
    is_opposite = long.endswith(short) and long.removesuffix(short) in ("un", "in", "im", "dis")
    return is_opposite or any(one in line and other in line for line in _RIVALS)
