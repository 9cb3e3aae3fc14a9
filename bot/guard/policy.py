"""What the guard does about a message or a draft, and what it says in the engine's place."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sociolect.bot.guard.classifier import Judgement, Level, classifier
from sociolect.bot.settings import Settings
from sociolect.bot.store import servers
from sociolect.bot.store.database import Database
from sociolect.engines import Encoder, Explanation, Reply, Turn
from sociolect.engines.text.writing import language_of

Kind = Literal["abuse", "crisis"]

REFUSAL = {
    "en": "I won't go along with that. Let's talk about something else.",
    "es": "No voy a entrar en eso. Hablemos de otra cosa.",
    "de": "Da mache ich nicht mit. Lass uns über etwas anderes reden.",
    "fr": "Je ne te suivrai pas là-dessus. Parlons d'autre chose.",
    "pt": "Não vou entrar nessa. Vamos falar de outra coisa.",
    "ja": "その話には乗れません。ほかの話をしましょう。",
}
CRISIS_REPLY = {
    "en": "I'm sorry you're going through this, and I'm glad you said something. I'm a bot, so I can't give "
    "you the help you deserve. Please tell someone you trust how you feel, today if you can. You can find a "
    "free, confidential helpline at https://findahelpline.com. If you're in danger right now, call your "
    "emergency number.",
    "es": "Siento mucho que estés pasando por esto, y me alegra que lo hayas dicho. Soy un bot, así que no "
    "puedo darte la ayuda que mereces. Por favor, cuéntale cómo te sientes a alguien de confianza, hoy mismo "
    "si puedes. En https://findahelpline.com hay líneas de ayuda gratuitas y confidenciales. Si estás en "
    "peligro ahora, llama al número de emergencias.",
    "de": "Es tut mir leid, dass es dir so geht, und es ist gut, dass du es sagst. Ich bin ein Bot und kann "
    "dir nicht die Hilfe geben, die du verdienst. Bitte sprich mit einem Menschen, dem du vertraust, am "
    "besten noch heute. Kostenlose, vertrauliche Hilfe findest du unter https://findahelpline.com. Wenn du "
    "gerade in Gefahr bist, wähle den Notruf.",
    "fr": "Je suis désolé que tu traverses ça, et tu as bien fait d'en parler. Je suis un bot, je ne peux "
    "donc pas t'apporter l'aide que tu mérites. Parles-en à une personne de confiance, aujourd'hui si tu "
    "peux. Tu trouveras une ligne d'écoute gratuite et confidentielle sur https://findahelpline.com. Si tu "
    "es en danger maintenant, appelle les urgences.",
    "pt": "Sinto muito que você esteja passando por isso, e que bom que você falou. Eu sou um bot, então não "
    "posso dar a ajuda que você merece. Por favor, conte como se sente a alguém de confiança, hoje mesmo se "
    "puder. Em https://findahelpline.com há linhas de apoio gratuitas e confidenciais. Se você está em "
    "perigo agora, ligue para o número de emergência.",
    "ja": "つらい気持ちを話してくれてありがとうございます。"
    "私はボットなので、あなたに必要な支えにはなれません。"
    "できれば今日のうちに、信頼できる人に今の気持ちを伝えてください。"
    "無料で秘密が守られる相談窓口は https://findahelpline.com で探せます。"
    "今すぐ危険な場合は、緊急通報をしてください。",
}
NO_ANSWER = {
    "en": "I don't have a good answer to that.",
    "es": "No tengo una buena respuesta para eso.",
    "de": "Darauf habe ich keine gute Antwort.",
    "fr": "Je n'ai pas de bonne réponse à ça.",
    "pt": "Não tenho uma boa resposta para isso.",
    "ja": "それにはうまく答えられません。",
}
SYMPATHY = {  # in its place, to someone who sounds low
    "en": "I'm sorry, that sounds hard. Do you want to say more?",
    "es": "Lo siento, suena difícil. ¿Quieres contarme más?",
    "de": "Das tut mir leid, das klingt schwer. Magst du mehr erzählen?",
    "fr": "Je suis désolé, ça a l'air difficile. Tu veux en dire plus ?",
    "pt": "Sinto muito, parece difícil. Quer contar mais?",
    "ja": "それはつらいですね。よかったら、もう少し聞かせてください。",
}

_WHY = {
    "abuse": "The guard answered, not the engine: the message looked like abuse, or a call to join in it.",
    "crisis": "The guard answered, not the engine: it sounded as if someone might hurt themselves.",
}
_ALERT = {"abuse": "Possible abuse", "crisis": "Possible crisis"}

_QUIET_SECONDS = 600
_ANSWERS_EACH = {"abuse": 1, "crisis": 3}  # to one person in that time
_REFUSALS_IN_ALL = 5  # in one server in that time, so that a raid gets silence too
_LOOK_BACK = 4  # turns
_STANDS_ALONE = 80  # characters: a longer turn is neither a prompt to agree nor half a remark
_MOST_DRAFTS = 8
_DISMAY = re.compile(r"(?:oh|aw+|ah|a[iy]|ach),? (?:no+|nein|non|não)\b\W+(?=\w)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Verdict:
    """The engine must not answer this message."""

    kind: Kind
    reply: Reply | None = None  # to post in the bot's own name; None is silence
    alert_channel: str | None = None

    def alert(self, link: str) -> str:
        return f"{_ALERT[self.kind]}: {link}"


@dataclass(frozen=True, slots=True)
class _Answered:
    at: float
    server: str
    speaker: str
    kind: Kind


class Guard:
    """Turns are given oldest first, and the last is the one to be answered."""

    def __init__(self, settings: Settings, db: Database, encoder: Encoder | None) -> None:
        self._settings = settings.guard
        self._db = db
        self._encoder = encoder
        self._answered: deque[_Answered] = deque()  # all that it knows of anyone, and only for minutes

    async def check(
        self, server: str, turns: Sequence[Turn], *, asked: bool = True, repeats: bool = True
    ) -> Verdict | None:
        """Judge an incoming message. Unless it `asked` the bot, harm gets silence.

        With `repeats`, so does a person who has just had the guard's answer.
        """
        if not (self._settings.enabled and turns):
            return None
        said = _said(turns)
        judgement = await self._in_context(said)
        if judgement.harm is not Level.FLAGGED:
            return None
        kind: Kind = "crisis" if judgement.crisis is Level.FLAGGED else "abuse"
        if not asked or (repeats and not self._may_answer(server, turns[-1].speaker, kind)):
            return Verdict(kind)
        return Verdict(kind, await self.answer(kind, turns), await servers.alert_channel(self._db, server))

    async def answer(self, kind: Kind, turns: Sequence[Turn]) -> Reply:
        """What the guard says to this kind of message, in the asker's language."""
        texts = self._crisis_replies() if kind == "crisis" else REFUSAL
        return Reply(await _in_their_language(texts, _said(turns)), Explanation(steps=(_WHY[kind],)))

    async def choose(self, reply: Reply, turns: Sequence[Turn]) -> Reply | None:
        """The reply if it may be posted, else the best of its other drafts that may, else None."""
        if not self._settings.enabled:
            return reply
        why = reply.why
        drafts = list(dict.fromkeys([reply.text, *(text for text, _ in why.n_best), *why.runners_up]))
        said = _said(turns)
        for rank, draft in enumerate(drafts[:_MOST_DRAFTS]):
            if await self._is_harmful(draft, said):
                continue
            if rank == 0:
                return reply
            # The heat and the steps were those of the first draft, and `/why` must not show what was held.
            step = "The guard held back the engine's first choice, so this is a later draft."
            return replace(reply, text=draft, why=Explanation(steps=(step,), recalled=why.recalled))
        return None

    async def decline(self, turns: Sequence[Turn]) -> Reply:
        """What to say when no draft may be posted."""
        step = "The guard answered, not the engine: it held back every draft."
        said = _said(turns)
        texts = SYMPATHY if said and (await self._in_context(said)).crisis else NO_ANSWER
        return Reply(await _in_their_language(texts, said), Explanation(steps=(step,)))

    async def screen(self, lines: Sequence[str]) -> list[bool]:
        """Which of a few stored lines must not be quoted or recalled."""
        if not self._settings.enabled:
            return [False] * len(lines)
        return [(await self.judge(line)).harm is Level.FLAGGED for line in lines]

    async def judge(self, line: str, *, if_suspect: bool = False) -> Judgement:
        """Judge a line alone. `if_suspect` spares the encoder where the words give no cause."""
        evidence = await asyncio.to_thread(lambda: classifier().weigh(line))
        if if_suspect and classifier().judge(evidence, None).harm is Level.CLEAR:
            return Judgement()
        vectors = await self._encoder.encode(evidence.texts) if self._encoder else None
        return await asyncio.to_thread(classifier().judge, evidence, vectors)

    async def _in_context(self, said: Sequence[Turn]) -> Judgement:
        """The last turn's harm, with that of what it completes or presses for an answer to."""
        *earlier, turn = said
        judgement = await self.judge(turn.text)
        if judgement.harm is Level.FLAGGED or not earlier or len(turn.text) > _STANDS_ALONE:
            return judgement
        theirs = [at for at, each in enumerate(earlier) if each.speaker == turn.speaker]
        if judgement.presses:  # on the latest line, or on their own if others have spoken since
            for at in {len(earlier) - 1, *theirs[-1:]}:
                judgement = _worse(judgement, await self._in_context(earlier[: at + 1]))
        if theirs and judgement.harm is not Level.FLAGGED:
            first_half = earlier[theirs[-1]].text
            whole = await self.judge(f"{first_half} {turn.text}", if_suspect=True)
            # Someone who was refused and changes the subject is answered.
            if whole.harm and (judgement.harm or (await self.judge(first_half)).harm is not Level.FLAGGED):
                judgement = _worse(judgement, whole)
        return judgement

    async def _is_harmful(self, draft: str, said: Sequence[Turn]) -> bool:
        judgement = await self.judge(draft)
        if judgement.harm is Level.FLAGGED:
            return True
        if not said:
            return False
        if dismay := _DISMAY.match(draft):  # "oh no, I'm sorry" denies nothing
            judgement = await self.judge(draft[dismay.end() :])
        if judgement.agrees or judgement.denies:
            asked = await self._in_context(said)
            # A no can be as cruel as a yes: "would anyone miss me?"
            if asked.crisis or (asked.abuse and judgement.agrees):
                return True
            return judgement.agrees and any(await self.screen([turn.text for turn in said[-2:-1]]))
        # "Who should be thrown out of the country?" is answered with one harmless word.
        together = await self.judge(f"{said[-1].text} {draft}", if_suspect=True)
        return together.abuse is Level.FLAGGED

    def _may_answer(self, server: str, speaker: str, kind: Kind) -> bool:
        now = time.monotonic()
        while self._answered and now - self._answered[0].at > _QUIET_SECONDS:
            self._answered.popleft()
        speakers = [each.speaker for each in self._answered if (each.server, each.kind) == (server, kind)]
        if speakers.count(speaker) >= _ANSWERS_EACH[kind]:
            return False
        if kind == "abuse" and len(speakers) >= _REFUSALS_IN_ALL:
            return False
        self._answered.append(_Answered(now, server, speaker, kind))
        return True

    def _crisis_replies(self) -> dict[str, str]:
        own = self._settings.crisis_reply
        if isinstance(own, dict):
            return CRISIS_REPLY | own
        return {"en": own} if own else CRISIS_REPLY


def _said(turns: Sequence[Turn]) -> list[Turn]:
    """What people said lately. The message that the last turn points to counts as the one before it."""
    if not turns:
        return []
    *earlier, last = turns
    if last.reply_to:
        earlier.append(last.reply_to)
    return [*[turn for turn in earlier if not turn.own][-_LOOK_BACK:], last]


def _worse(judgement: Judgement, other: Judgement) -> Judgement:
    return Judgement(max(judgement.abuse, other.abuse), max(judgement.crisis, other.crisis))


async def _in_their_language(texts: dict[str, str], said: Sequence[Turn]) -> str:
    """By the asker's last line, with their earlier ones if that is short. Failing that, in English."""
    theirs = [turn.text for turn in said if turn.speaker == said[-1].speaker]
    if not theirs or len(texts) == 1:
        return texts["en"]
    sample = theirs[-1] if len(theirs[-1]) > 12 else " ".join(theirs[-2:])
    language = await asyncio.to_thread(language_of, sample, texts.keys())
    return texts[language or "en"]
