"""Recognises a message in which the user corrects the assistant. In doubt, it is none.

A phrase counts only at the start of a sentence, which rules out “If that's wrong, tell me”.
"""

import re2

OPENING = 300  # characters, within which people say that something was wrong

_END = r"\s*(?:$|[.,!;\n]|[-\x{2013}\x{2014}] )"  # of a clause, and not of a question
_NAME = r"(?-i:[\p{Lu}\d])"  # the first letter of a name or of an address
_DETAIL = (
    r"(?:(?:home|work|e-?mail|phone|mobile|delivery|shipping|billing|last|first) )?"
    r"(?:address|number|e-?mail|phone|name|surname|card|account|job|employer|company|postcode)\b"
)
_THAT_IS = r"that(?:'?s| is| was)"

_ENGLISH = (
    rf"{_THAT_IS} (?:my|our|an|the) (?:old|previous|former|outdated) {_DETAIL}(?:{_END}| and | I )",
    rf"{_THAT_IS}(?: not|n'?t| no longer) (?:my|our) (?:current |new )?{_DETAIL}",
    rf"{_THAT_IS} (?:just |completely |all )?(?:wrong|incorrect|outdated|out of date){_END}",
    rf"{_THAT_IS}(?: not|n'?t| no longer) (?:correct|right|accurate)(?: any ?more)?{_END}",
    rf"{_THAT_IS}(?: no longer (?:true|the case)|(?: not|n'?t) (?:true|the case) any ?more)",
    rf"{_THAT_IS}(?: not|n'?t) what I (?:said|asked|meant|told you)\b",
    rf"(?:{_THAT_IS} the |you(?:'ve| have| got|'ve got) (?:the |my ))(?:wrong|old) {_DETAIL}",
    rf"wrong (?:address|name|person){_END}",
    r"(?:as |like )?I(?:'ve| have)? (?:already|just) told you\b",
    r"I(?:'ve| have)? told you (?:that |this )?(?:already|twice|(?:\w+ ){1,2}times)\b",
    r"I(?:'ve| have)? already said (?:that|this|so|no|I|my|it)\b",
    r"how many times (?:do I have to|must I|do I need to) (?:tell you|say|repeat)\b",
    rf"I (?:never|didn'?t|did not) (?:said|say|told you|tell you|asked for|ask for) that{_END}",
    r"I never said (?:that )?(?:I|my|we)\b",
    rf"you(?:'ve| have)? (?:got|have) (?:it|that|my \w+) wrong{_END}",
    r"you(?:'re| are| must be) (?:confusing me with|mixing me up with)\b",
    rf"you(?:'ve| have)? (?:sent|shipped|used|mailed|emailed) (?:\w+ ){{0,4}}"
    rf"(?:my|our|the) (?:old|wrong|previous) {_DETAIL}",
    r"(?:I|we) (?:don'?t|do not) (?:live|work) there any ?more\b",
    r"(?:I|we) no longer (?:live|work) there\b",
    rf"my name(?: is not| isn'?t|'s not) {_NAME}",
)
# Without a “no” before them, these are only news.
_ENGLISH_AFTER_NO = (
    rf"(?:I|we)(?:'ve| have)? (?:just |recently |since )?moved(?:{_END}| (?:to|in) {_NAME}"
    r"| (?:house|away|out|last|recently|to a new (?:address|house|flat|apartment|place))\b"
    r"| (?:\w+ ){1,3}ago\b)",
    r"(?:I|we) (?:don'?t|do not) (?:live|work) (?:\S+ ){1,5}any ?more\b",
    r"(?:I|we) no longer (?:live|work)\b",
    rf"(?:I|we) live (?:in|at|on) (?:\S+ ){{1,4}}now{_END}",
    r"I (?:said|told you)\b",
)
_GERMAN = (
    r"das (?:ist|war) (?:meine?|unsere?) (?:alte|frühere)r? "
    r"(?:adresse|anschrift|nummer|telefonnummer|e-?mail|name)",
    rf"das (?:ist falsch|ist nicht richtig|stimmt (?:so )?nicht(?: mehr)?){_END}",
    r"(?:das habe ich|ich habe?(?: es)?) (?:dir|ihnen) (?:doch )?(?:schon|bereits) gesagt",
    r"das habe ich nie gesagt",
    r"(?:ich wohne (?:da|dort)|(?:da|dort) wohne ich) (?:schon lange )?nicht mehr",
    r"nein\W+(?:ich bin|wir sind) (?:\S+ ){0,4}umgezogen",
)
_SPANISH = (
    r"esa (?:es|era) mi (?:(?:antigua|vieja) direcci[oó]n|direcci[oó]n (?:antigua|anterior|vieja))",
    rf"eso (?:no es correcto|es incorrecto|ya no es (?:así|cierto|correcto)){_END}",
    r"ya (?:te|se) lo (?:dije|he dicho)|ya te (?:dije|he dicho) que",
    r"(?:eso )?no es lo que (?:te )?(?:dije|ped[ií])",
    r"ya no vivo (?:all[ií]|ah[ií])",
    r"no[,.!]+ ?(?:ya )?(?:me mud[eé]|me he mudado|nos mudamos)",
)
_FRENCH = (
    r"(?:ça, )?c'(?:est|était) mon (?:ancienne adresse|ancien (?:numéro|nom|e-?mail))",
    rf"(?:c'est (?:faux|incorrect)|ce n'est pas (?:correct|exact)){_END}",
    r"je (?:te l'|vous l'|t'|vous )ai déjà dit",
    r"ce n'est pas ce que j'ai (?:dit|demandé)",
    r"je n'(?:y habite plus|habite plus là)",
    r"non[,.!]+ ?(?:j'ai|nous avons|on a) déménagé",
)
_PORTUGUESE = (
    r"ess[ea] (?:é|era) (?:[oa] )?(?:meu|minha) "
    r"(?:antig[oa] (?:endereço|morada|número)|(?:endereço|morada|número) antig[oa])",
    rf"isso (?:está (?:errado|incorreto)|não está (?:correto|certo)){_END}",
    r"(?:eu )?já (?:te|lhe) (?:disse|falei)(?: isso| que|[.,!])",
    r"não foi isso (?:o )?que eu (?:disse|pedi)",
    r"(?:eu )?(?:não moro mais|já não moro) (?:lá|aí)",
    r"não[,.!]+ ?(?:eu )?(?:me mudei|mudei-me|mudei de (?:casa|endereço|morada))",
)
_FILLERS = "no|nope|wait|actually|sorry|but|hey|um|ugh|hmm|again|nein|aber|non|mais|pero|não|mas"
_PHRASES = (
    *_ENGLISH,
    rf"(?:no|nope)\W+(?:actually\W+)?(?:{'|'.join(_ENGLISH_AFTER_NO)})",
    *_GERMAN,
    *_SPANISH,
    *_FRENCH,
    *_PORTUGUESE,
)
_CORRECTION = re2.compile(
    rf"(?i)(?:^|[.!?]\s|\n)[\s¡]*(?:(?:{_FILLERS})[,.!\s]+){{0,3}}(?:{'|'.join(_PHRASES)})".encode()
)


def is_correction(message: str) -> bool:
    opening = message[:OPENING].replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    # Where the text is cut, no clause ends.
    return bool(_CORRECTION.search((opening + "…" * (len(message) > OPENING)).encode()))
