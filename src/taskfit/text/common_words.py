"""The commonest words of English, and of other languages in its script. None is in both sets."""

_ENGLISH = """
    the and of to you your my what how with this that it are can have not from for is be has had
    but or at by if we they he she his her our their there which who when where why would could
    was should been were does did about out up just very please thanks too more than them its after
    don't can't it's i'm didn't doesn't isn't won't get like new now one some any into using
"""
_FOREIGN = {
    "Czech": "je jsem jak ale pro nebo jako jsou byl kde moje mam ze",
    "Danish, Norwegian, Swedish": "och og att det som inte ikke jeg jag har ett til av kan ska vad",
    "Dutch": "het een ik niet mijn zijn voor dat wat maar ook naar heb hoe wordt geen nog deze van",
    "Finnish": "ja ei olen oli mutta kun ole miten minun ovat tai voi",
    "French": """
        le la les des du de une un et est je ne pas mon mes pour dans que qui sur avec vous nous il
        elle ce cette au aux sont mais j'ai c'est n'est quel quelle moi votre suis ou merci bonjour
    """,
    "German": """
        der die das und ist ich nicht ein eine einen einem mein meine meinen meiner mit auf zu den
        dem von sie wir wie wo bitte habe ist sind wurde wird kann kein keine sehr auch noch aber
        nach bei beim zum zur im mir mich sich es nie mehr viel oder aus gibt wann warum heute
    """,
    "Indonesian": "yang tidak saya ini itu untuk dengan dari ada sudah bisa belum akan",
    "Italian": "di che non per della sono mio mia gli nel questo anche molto ho dei alla",
    "Polish": "nie jest czy mnie dla przez tego bardzo jestem oraz na",
    "Portuguese": "uma meu minha os em foi muito ao pelo isso estou quero",
    "Romanian": "nu este cu pentru sunt mai pe",
    "Spanish": """
        el los las del en y por para con una mi mis se su lo como pero muy esta hay quiero puedo
        tengo gracias hola cual donde ha al sus
    """,
    "Turkish": "bir ve bu ile ama daha gibi yok benim neden",
}

ENGLISH = frozenset(_ENGLISH.split())
FOREIGN = frozenset(" ".join(_FOREIGN.values()).split())
