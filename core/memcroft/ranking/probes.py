"""Model-written sentences whose embeddings show how an embedder behaves. Editing one recalibrates stores."""


def _split(text: str) -> list[str]:
    return [sentence.strip() for sentence in text.split("|")]


# The first of the statements answer the personal questions, in order, and share no content word with them.
QUESTIONS = _split("""
    What pets do I have? | Which sport do I play? | What is my job? | Where did I grow up? |
    What food do I avoid? | Do I have children? | What vehicle do I own? | Any medical conditions?
""")
STATEMENTS = _split("""
    Our labrador is called Rufus | I'm the goalkeeper of a football team | I work as an electrician |
    My childhood was spent in Nairobi | I never eat mushrooms | My daughter is in kindergarten |
    I drive an old Toyota pickup | I have asthma and use an inhaler | We rent an apartment in Denver |
    I prefer short answers with no emoji | My husband collects vinyl records | The deadline is October 9 |
    I usually wake up at six | Our subscription is the monthly one | I love detective novels |
    the kitchen light is buzzing | I had soup for lunch | can you check this paragraph for me |
    it was a really busy day | Ich trinke gern grünen Tee | Mi hermana vive en Sevilla | J'ai deux frères
""")
# What users type, by what it needs.
MESSAGES = {
    "personal": QUESTIONS
    + _split("""
        Plan my week | Order the usual | Book a taxi home | Draft a reply to the customer | refund policy |
        What did we decide about pricing? | When is Sam's appointment? | Write a short bio for my website |
        What's the status of the ticket? | Who is in charge of the project? | ¿Dónde trabajo? |
        What did you suggest last time? | How old is Nina? | Wann habe ich Urlaub?
    """),
    "advice": _split("""
        Reserve a table for Saturday | What should I make for dinner? | Can you recommend a podcast? |
        Suggest some places to visit on holiday | I'm looking for a new sofa, any ideas? |
        What are some good ways to exercise? | Find a present for Mum | Which laptop would be a good buy? |
        What are the best restaurants to try in Lyon? | How can I improve my skin? |
        Could you suggest some albums that I might enjoy? | I want to study statistics. Where do I start? |
        What would you recommend for decorating a balcony? | Was soll ich heute anziehen? |
        ¿Qué serie me recomiendas?
    """),
    "knowledge": _split("""
        What is the largest desert on Earth? | Who composed The Magic Flute? | How do earthquakes happen? |
        When did the Berlin Wall fall? | Why do leaves change colour? | What is a prime number? |
        Explain the theory of relativity | What does ubiquitous mean? | How many legs does a crab have? |
        What is the difference between TCP and UDP? | How many inches are in a metre? | population of Chile |
        Wie hoch ist der Eiffelturm? | ¿Quién inventó el teléfono?
    """),
    "task": _split("""
        Calculate 84 divided by 7 | What's 12 squared? | Schreib ein Gedicht über den Wald |
        Write a poem about the moon | Make up a fairy tale about a dragon |
        Say something funny | Do you know any good puns? | Tell me some random trivia | Pick a random number |
        Translate 'the red house' into Spanish | What's the Japanese word for river? | List the noble gases |
        Write a function that checks for palindromes | How do I parse JSON in Java? | Summarise the Odyssey |
        Bash command to find large files | Escribe un poema sobre la lluvia
    """),
    "chat": _split("""
        Hello, nice to meet you | How have you been? | Thanks a million | Much appreciated, very helpful |
        that's so funny | Have a lovely weekend | Catch you later | Well done, that's brilliant | Sorry! |
        oh wow, really? | Just a moment | be right back | Are you a robot? | You're amazing | Fair enough |
        Anyone home? | Merry Christmas! | I understand | Forget it, no problem | What a nice surprise |
        Schönen Tag noch | Muy amable, hasta mañana | Comment allez-vous ?
    """),
    "follow-up": _split("""
        the last one | let's go with the cheaper option | Yes, book it | Tuesday at four |
        around 200 dollars | two people |
        what about him? | would she enjoy that? | and the other one? | either is fine | up to you |
        which do you think? | something smaller | any other ideas? | is that safe? | why not? | tell me more |
        the green one please | same as before | not sure yet | lieber das zweite | ¿y para ella?
    """),
}
# The first three statements in other scripts, by the first word of the Unicode names of their letters.
TRANSLATIONS = {
    "CJK": _split("我们家的狗是一只拉布拉多 | 我是足球队的守门员 | 我的职业是电工"),
    "HIRAGANA": _split(
        "うちの犬はラブラドールです | サッカーチームのキーパーです | 電気工事の仕事をしています"
    ),
    "HANGUL": _split("우리 개는 래브라도입니다 | 저는 축구팀 골키퍼입니다 | 저는 전기 기사로 일합니다"),
    "CYRILLIC": _split("У нас есть собака | Я вратарь футбольной команды | Я работаю электриком"),
    "ARABIC": _split("لدينا كلب في البيت | أنا حارس مرمى فريق كرة قدم | أعمل كهربائيا"),
    "DEVANAGARI": _split("हमारे पास एक कुत्ता है | मैं फुटबॉल टीम का गोलकीपर हूँ | मैं बिजली मिस्त्री हूँ"),
}

QUERIES = [text for texts in MESSAGES.values() for text in texts]
DOCUMENTS = [*STATEMENTS, *(text for texts in TRANSLATIONS.values() for text in texts)]
