"""Words that say nothing about a text's subject, case-folded and without accents."""

_ENGLISH = """
    a about above after again against all also am an and any anything are aren as at be because been before
    being below between both but by can cannot could couldn d did didn do does doesn doing don done down
    during each either else ever few for from further get gets getting go goes going gone got had hadn has
    hasn have haven having he her here hers herself hey hi him himself his how i if in into is isn it its
    itself just let ll m me might more most much must my myself no nor not now of off oh ok okay on once only
    or other our ours ourselves out over own please re really s same shall she should shouldn so some
    something such t than thank thanks that the their theirs them themselves then there these they this those
    through to too under until up us ve very was wasn we went were weren what when where which while who whom
    whose why will with would wouldn wow yeah yes you your yours yourself yourselves
"""
# Latin letters do not tell their language, so words that mean something in English ("son", "war") stay.
_SPANISH_PORTUGUESE_ITALIAN = """
    che como cual cuando cuanto da de del della di donde el em en es esta il las lo los meu mi
    minha mio mis na nao onde para por qual quale quando que quien se su sono tu um un una uno y
"""
_FRENCH = "au aux avec ce dans des du elle est et j je l le les ma mes ne ou pas qu quel quelle qui une"
_GERMAN_DUTCH = """
    auf das dem der een ein eine einen einer fur het ich ik im ist mein meine meinem meinen meiner mijn
    nicht und von wann welche welchen welcher wer wie wo zu
"""
_RUSSIAN = """
    а в во вы где да для же за и из к как какая какие какой когда кто ли меня мне мое моей мои мой моя мы на
    не но о он она от по с у что это я
"""
_ARABIC_HINDI = "في من على ما هو هي أنا أين إلى عن هل का की के को है हैं में से मैं मेरा मेरी मेरे क्या और हूँ"

ENGLISH_STOP_WORDS = frozenset(_ENGLISH.split())
STOP_WORDS = frozenset(
    f"{_ENGLISH} {_SPANISH_PORTUGUESE_ITALIAN} {_FRENCH} {_GERMAN_DUTCH} {_RUSSIAN} {_ARABIC_HINDI}".split()
)
STOP_CHARACTERS = frozenset("的了是我你他她它们們在有和吗嗎呢吧啊什么麼哪这這那个個也都就很不一私何")
STOP_PAIRS = frozenset(
    ["です", "ます", "すか", "まし", "した", "たか", "して", "てい", "いま", "いる", "はど", "どこ"]
)
