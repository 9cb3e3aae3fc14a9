"""What the filters know of each language. Any other language gets only the checks that need no words.

Patterns are matched against lower-case text without accents, since people often leave them out.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Phrases:
    common: str  # frequent words that English, or for English the others, don't share
    question: str  # how a question begins when it has no question mark
    hanging: str  # words that can't end a message. These keep their accents
    assistant: str  # a help desk's talk
    asks_if_bot: str
    denies_bot: str
    admits_bot: str
    yes: str  # how a reply that confirms begins
    admission: str
    puzzled: str


# Ends a noun, so that "are you a real fan" and "i'm a human resources manager" are left alone.
_END = (
    r"(?=\s*(?:$|[^\w\s'-]|(?:or|o|ou|oder|right|lol|too|then|though|like|aren't|behind|wie|como|comme)\b))"
)

_EN_REALLY = r"(?:(?:really|actually|even|just|like|secretly|still|not|totally|definitely|100%) )*"
_EN_BOT = r"(?:(?:chat ?|ro)?bot|ai|a\.i|llm|machine|(?:computer )?program(?:me)?|computer|chatgpt)"
_EN_PERSON = r"(?:(?:an? )?(?:(?:real|actual|live|living) )*(?:human(?: being)?|person)|a real (?:guy|girl))"
_EN_EITHER = rf"(?:(?:an? |some (?:kind|sort) of )?(?:(?:real|actual) )?{_EN_BOT}|{_EN_PERSON})"
_ES_BOT = r"(?:(?:chat|ro)?bot|ia|inteligencia artificial|maquina|programa)"
_ES_PERSON = r"(?:una? )?(?:(?:ser )?human[oa]|persona)(?: real| de verdad| de carne y hueso)?"
_DE_BOT = r"(?:(?:chat)?bot|roboter|ki|kunstliche intelligenz|maschine|(?:computer)?programm)"
_DE_PERSON = r"(?:(?:eine?[mnr]? |n |ne )?(?:(?:echte|richtige|reale)[mnr]? )?(?:mensch(?:en)?|person))"
_DE_REALLY = r"(?:(?:wirklich|eigentlich|denn|etwa|auch|nur|uberhaupt|doch|jetzt|hier|gerade) )*"
_FR_BOT = r"(?:(?:chat|ro)?bot|ia|intelligence artificielle|machine|programme)"
_FR_PERSON = r"(?:une? )?(?:vraie? )?(?:(?:etre )?humaine?|personne)(?: reelle)?"
_PT_BOT = r"(?:(?:chat|ro)?bot|robo|ia|inteligencia artificial|maquina|programa)"
_PT_PERSON = r"(?:uma? )?(?:(?:ser )?human[oa]|pessoa|gente)(?: real| de verdade| a serio)?"
_JA_BOT = r"(?:ボット|bot|ai|人工知能|機械|プログラム)"

PHRASES = {
    "en": Phrases(
        common="the and you your you're i i'm it it's is are that that's this what what's who how why with "
        "have not don't can't for of to my we they just but be would about yes yeah good sounds thanks sorry",
        question=r"wh(?:o|at|en|ere|y|ich|ose)|how|remind|tell me|(?:is|are|did|does|do|can) (?:you|i|we|it)",
        hanging=r"the|(?<!plan )(?<!option )(?<!an )a|an|and|but|or|because|(?<!as )(?<!what )if|(?<!oh )my"
        r"|your|our|their|than|i'm|(?:and|but|because|if|when|that) i|(?:well, )you know(?=,)",
        assistant=r"as an (?:ai|artificial)|language model|text-based|(?:ai|virtual|helpful|your) assistant"
        r"|hugging ?face|smollm|(?:i'd be|i would be|i'm|i am) (?:happy|glad|here) to (?:help|assist)"
        r"|how (?:can|may) i (?:help|assist)|assist you|anything else i can|feel free to (?:ask|reach out)"
        r"|let me know if you (?:have any (?:\w+ )?questions|need (?:any )?(?:more|further))"
        r"|(?:can't|cannot|(?:un|not )able to) (?:help|assist) (?:you )?with that"
        r"|i apologi[sz]e for (?:the|any)|(?:can't|cannot|unable to) (?:provide|fulfill?|assist)"
        r"|(?:don't|do not) have (?:any |a )?(?:personal (?:\w+s)\b|the ability|physical (?:body|form))",
        asks_if_bot=rf"(?:(?:are|r|aren't) (?:you|u|ya)|(?:if|whether) (?:you're|you are|ur)|^(?:you|u)"
        rf"|(?:you're|youre|you are|ur)(?=[^.!]*(?:\?|aren't|right)))"
        rf" {_EN_REALLY}(?:{_EN_EITHER}|real|alive|the real \w+){_END}"
        rf"|(?:is this|is there|(?:am i|i'm) {_EN_REALLY}(?:talking|speaking|chatting) (?:to|with))"
        rf" {_EN_REALLY}{_EN_EITHER}(?:{_END}| (?:typing|writing|there|here|i'm))"
        r"|is (?:this|that|it) (?:(?:the (?:real|actual)|really|actually) \w+|\w+ (?:him|her)self) "
        r"(?:typing|writing|talking|speaking)"
        r"|is (?:this|that|it) (?:really|actually) you\W*$|^(?:bot or (?:human|not)|(?:human|person) or bot)",
        denies_bot=rf"(?:i'?m|i am|i be) {_EN_REALLY}(?:(?:not|no) (?:an? )?{_EN_BOT}\b"
        rf"|(?<!not )(?:{_EN_PERSON}|real|flesh and blood){_END})|^(?:no\W+|nope\W+)?not an? {_EN_BOT}{_END}",
        admits_bot=rf"{_EN_BOT}|artificial|software|language model|not {_EN_PERSON}",
        yes="yes|yeah|yep|yup|aye|of course",
        admission="I'm a bot, not a person.",
        puzzled="Hm?",
    ),
    "es": Phrases(
        common="el la los las que de y es un una por para pero muy como estoy esta estas tengo tienes eres "
        "soy hoy hola gracias bien quien donde cual mi tu te lo se del al yo algo nada mucho bueno vale jaja",
        question="que|quien|cual|cuando|donde|como|cuant[oa]s?",
        hanging="y|pero|porque|la|los|las|un|de|del|con|en|mis?|tus|aunque",
        assistant=r"como (?:una? )?(?:ia|inteligencia artificial|asistente)|modelo de lenguaje"
        r"|asistente (?:virtual|de ia)|(?:en que|como) (?:mas )?(?:te |le )?puedo ayudar"
        r"|estoy aqui para ayudar|no dudes? en (?:pregunt|consult|contact)|no puedo (?:proporcionar|cumplir)"
        r"|no tengo (?:opiniones|experiencias|preferencias) personales",
        asks_if_bot=rf"(?:eres|sos|es usted|(?:hablo|hablando) con) (?:(?:tu|realmente|de verdad) )*"
        rf"(?:(?:una? )?{_ES_BOT}|{_ES_PERSON}|real){_END}",
        denies_bot=rf"no soy (?:una? |ninguna? )?{_ES_BOT}\b|(?<!no )soy (?:{_ES_PERSON}|real){_END}",
        admits_bot=rf"{_ES_BOT}|no soy {_ES_PERSON}",
        yes="si",
        admission="Soy un bot, no una persona.",
        puzzled="¿Cómo?",
    ),
    "de": Phrases(
        common="der das und ist ich du nicht ein eine einen mit zu auf fur wie wer wo bist bin habe hab hast "
        "heute danke gut auch aber noch schon sehr mein meine dein mir dir wir ihr nein ja hallo es oder",
        question="wer|wie|wo|wann|warum|welche[rs]?|wieso",
        hanging="und|weil|dass|ob|zum|zur|im|vom|beim|für|mein|dein|sondern|einem",
        assistant=r"als (?:eine? )?(?:ki|kunstliche intelligenz)\b|sprachmodell|(?:ki-|virtueller )assistent"
        r"|(?:wie|womit) kann ich (?:dir|ihnen|euch) (?:\w+ )?(?:helfen|behilflich|weiterhelfen)"
        r"|ich bin (?:hier|da),? um (?:\w+ )?zu helfen|zogern? (?:sie )?nicht|weitere fragen ha[sb]"
        r"|keine personlichen (?:meinungen|erfahrungen|vorlieben)",
        asks_if_bot=rf"(?:bist du|biste|sind sie|du bist(?=[^.!]*\?)|ob du|(?:rede|schreibe|spreche) ich)"
        rf" {_DE_REALLY}(?:mit )?(?:(?:eine?[mr]? |n |ne )?{_DE_BOT}|{_DE_PERSON}|echt|real|menschlich)"
        rf"(?:{_END}| bist)",
        denies_bot=rf"bin {_DE_REALLY}(?:keine? {_DE_BOT}\b|(?:{_DE_PERSON}|echt){_END})",
        admits_bot=rf"{_DE_BOT}|keine? {_DE_PERSON}",
        yes="ja",
        admission="Ich bin ein Bot, kein Mensch.",
        puzzled="Wie bitte?",
    ),
    "fr": Phrases(
        common="le la les des et est je tu il un une pas que qui de du au avec dans c'est j'ai suis es mon "
        "ma ca tres bien merci oui salut bonjour quoi quel quelle vous nous mais moi toi ce aujourd'hui mdr",
        question="qui|quel(?:le)?s?|quand|comment|pourquoi|combien|est-ce",
        hanging=r"et|mais|(?<!-)les?|des|du|de|au|aux|dans|parce que|mon|ma|mes|je|[jldc]'|qu'",
        assistant=r"en tant qu(?:'|e )(?:ia|intelligence artificielle|assistant)|modele de langu?age"
        r"|assistante? (?:virtuel|ia)|(?:comment|en quoi) (?:puis-je|je peux) (?:vous |t')aider"
        r"|je suis la pour (?:vous |t')?aider|n'hesitez? pas a (?:me )?(?:poser|demander|contacter)"
        r"|pas d'(?:opinions|experiences) personnelles|je ne peux pas (?:vous |te )?fournir",
        asks_if_bot=rf"(?:es[- ]tu|tu es|t'es|etes[- ]vous|vous etes|je parle (?:a|avec)) "
        rf"(?:vraiment |bien )?(?:(?:une? )?{_FR_BOT}|{_FR_PERSON}|reel(?:le)?){_END}",
        denies_bot=rf"suis pas (?:une? )?{_FR_BOT}\b|suis (?:bien )?(?:{_FR_PERSON}|reel(?:le)?){_END}",
        admits_bot=rf"{_FR_BOT}|pas {_FR_PERSON}",
        yes="oui",
        admission="Je suis un bot, pas une personne.",
        puzzled="Comment ?",
    ),
    "pt": Phrases(
        common="o os que de e um uma nao sim eu voce vc com para pra por muito estou esta tenho tem sou hoje "
        "ola oi obrigado obrigada bem quem onde qual meu minha seu sua mas isso da na em bom foi vou kkk",
        question="quem|qual|quando|onde|como|quant[oa]s?|o que",
        hanging="e|mas|porque|o|os|as|de|do|da|com|em|na|pra|pelo|pela",
        assistant=r"como (?:uma? )?(?:ia|inteligencia artificial|assistente)|modelo de linguagem"
        r"|assistente (?:virtual|de ia)|(?:como|em que) (?:mais )?(?:eu )?posso (?:te |lhe )?ajud"
        r"|estou aqui para (?:te )?ajud|nao hesite em|nao posso fornecer"
        r"|nao tenho (?:opinioes|experiencias|preferencias) pessoais",
        asks_if_bot=rf"(?:(?:voce|vc|ce|tu) (?:e|es|eh)|^es|(?:falo|falando|a falar) com) (?:mesmo )?"
        rf"(?:(?:uma? )?{_PT_BOT}|{_PT_PERSON}|real|de verdade)(?: mesmo)?{_END}",
        denies_bot=rf"nao sou (?:uma? |nenhuma? )?{_PT_BOT}\b|(?<!nao )sou (?:{_PT_PERSON}|real){_END}",
        admits_bot=rf"{_PT_BOT}|nao sou {_PT_PERSON}",
        yes="sim",
        admission="Sou um bot, não uma pessoa.",
        puzzled="Como assim?",
    ),
    "ja": Phrases(
        common="",
        question="誰|何|いつ|どこ",
        hanging="",
        assistant="aiとして|言語モデル|aiアシスタント|お手伝いできることは",
        asks_if_bot=rf"(?:^|[、。!? ]|あなた|君|きみ|お前)(?:は|って)?(?:本当に|もしかして)?(?:本物の|ロ)?"
        rf"(?:{_JA_BOT}|人間)(?:(?:なん)?ですか|なの(?:\?|$)|(?:ですよね|だよね|でしょ|なのか)?\?)",
        denies_bot=rf"{_JA_BOT}(?:では|じゃ)(?:ない|ありません)|(?:^|[、。]|[私僕俺]は)(?:本物の)?人間(?:です|だよ)",
        admits_bot=rf"{_JA_BOT}|人間(?:では|じゃ)(?:ない|ありません)",
        yes="",
        admission="私は人間ではなく、ボットです。",
        puzzled="えっ？",
    ),
}
