"""Distilling a session's new turns into facts and a summary, off the request path."""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from memcroft.api.ids import turn_id
from memcroft.engine import embedding
from memcroft.engine.context import EngineContext
from memcroft.engine.extraction import grounding, prompt, summaries
from memcroft.engine.extraction.asking import BATCH_CHARS, ask, may_state_a_fact, shown_to_model
from memcroft.engine.extraction.grounding import Grounded, Rejected
from memcroft.engine.facts import extraction_queue, inheritance, provenance, supersession, values
from memcroft.engine.facts.extraction_queue import BATCH_TURNS
from memcroft.engine.facts.inheritance import Limits
from memcroft.engine.search.lineage import speaker_of
from memcroft.engine.search.related import nearest_facts
from memcroft.engine.settings import Settings
from memcroft.runtime import clock, usage
from memcroft.storage import keys, memories
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import Head, SpaceStore
from memcroft.storage.record import Record

_KNOWN = 24
_KNOWN_VALUES = 40
_RELATED_TO_EACH = 6
_FACTS_FROM_TURN = 12
# Past so many, the earlier proposals count half, so that `doctor` tells of the recent ones.
_COUNTED = 200


@dataclass
class _Proposal:
    grounded: Grounded
    fact: Record

    @property
    def turn(self) -> Record:
        return self.grounded.turn


# A ref is a turn's leaving the queue.
_Step = _Proposal | summaries.Draft | str


class _OutdatedError(Exception):
    """Something that the model was shown has changed or been forgotten since, so its reply is void."""


def extract(context: EngineContext, store: SpaceStore, job: StoredJob) -> bool:
    """Do one batch, which starts with this job's turns. False if the job has more."""
    head = store.head()
    queue = [job, *(one for one in extraction_queue.waiting(store, job) if one.key != job.key)]
    queue = [extraction_queue.with_gathered(store, head, one) for one in queue]
    if job.attempts > 1:
        # It may yet be parked, and new turns must not wait for it then.
        apply(store, partial(extraction_queue.close, queue))
    # After a failure the batch shrinks, so that one turn which the model chokes on parks no others.
    refs = list(dict.fromkeys(ref for one in queue for ref in one.targets))[
        : max(1, BATCH_TURNS >> job.attempts - 1)
    ]
    refs, turns = batch(store, head, refs)
    known: list[Record] = []
    proposals: list[_Proposal] = []
    tally: dict[str, list[int]] = {}
    new, earlier, summary = [turn for turn in turns if turn.ref in refs], None, None
    if any(map(may_state_a_fact, new)):
        known = related(context, store, head, turns)
        earlier = summaries.earlier_than(Change(store), new[0]) if "summary" in head.counts else None
        verdicts, text = proposed(context, store, turns, known, earlier)
        if text:
            # The question that they answer is part of the same conversation, if that has a summary.
            own = turns if earlier else new
            also = [*known, *(turn for turn in turns if turn not in own)]
            summary = summaries.drafted(context, text, own, earlier, also)
        kept = [one for one in verdicts if isinstance(one, Grounded)]
        tally = (
            {str(context.settings.extractor): [len(verdicts), len(verdicts) - len(kept)]} if verdicts else {}
        )
        proposals = [_Proposal(one, _record(one, context.settings)) for one in kept if one.turn.ref in refs]
        embedding.embed_if_possible(context, [one.fact for one in proposals])
    try:
        _Commit(context.settings, queue, [*turns, *filter(None, [earlier])], known, proposals).run(
            store, refs, tally, summary
        )
    except _OutdatedError:
        return False
    # Its last turn takes it along.
    return not (job.targets and store.item(job.key))


def batch(store: SpaceStore, head: Head, refs: list[str]) -> tuple[list[str], list[Record]]:
    """The refs that this batch deals with, and the turns to show: theirs, after the question they answer."""
    records, now, size = store.records(head, refs), clock.now(), 0
    turns: list[Record] = []
    for taken, ref in enumerate(refs):
        if (turn := records.get(ref)) and not turn.skip_extraction and not turn.expired(now):
            if (size := size + len(prompt.shown(turn))) > BATCH_CHARS:
                refs = refs[:taken]
                break
            turns.append(turn)
    turns.sort(key=lambda turn: turn.position or 0)
    if turns and turns[0].role == "user":
        before = keys.ref(turn_id(turns[0].thread or "", (turns[0].position or 0) - 1))
        asked = store.records(head, [before]).values()
        turns[:0] = [
            one
            for one in asked
            if one.role == "assistant" and not one.skip_extraction and not one.expired(now)
        ]
    return refs, turns


def related(context: EngineContext, store: SpaceStore, head: Head, turns: Sequence[Record]) -> list[Record]:
    """The current facts nearest to each of the user's turns, taken from each in turn; then the profile."""
    profile = _profile(context, store, turns) if "value" in head.counts else []
    if "fact" not in head.counts:
        return profile
    nearest = partial(
        nearest_facts, store, head, count=_RELATED_TO_EACH, lag_seconds=context.settings.index_lag_seconds
    )
    lists = store.overlap([partial(nearest, turn) for turn in turns if turn.role == "user"])
    merged = {
        one.id: one for rank in range(_RELATED_TO_EACH) for found in lists for one in found[rank : rank + 1]
    }
    return [*list(merged.values())[:_KNOWN], *profile]


def _profile(context: EngineContext, store: SpaceStore, turns: Sequence[Record]) -> list[Record]:
    """The speakers' current values of the fields that a model may fill, each once."""
    fields, change = context.settings.profile_fields, Change(store)
    speakers = {(one.scope, memories.voice_of(one.name)): one.name for one in turns if one.role == "user"}
    shown = {
        (one.voice, one.text): replace(one, name=speakers.get((one.scope, one.voice)))
        for one in reversed(values.of_field(change, None))
        if values.is_current(one, change.now) and not (one.private or one.ends)
        if (field := fields.get(one.field_name or "")) and not field.read_only
        if (one.scope, one.voice) in speakers or (one.set_by, one.scope) == ("application", "/")
    }
    return list(shown.values())[:_KNOWN_VALUES]


def proposed(
    context: EngineContext,
    store: SpaceStore,
    turns: Sequence[Record],
    known: Sequence[Record],
    earlier: Record | None = None,
) -> tuple[list[Grounded | Rejected], str]:
    """Ask the model, and check each fact of its reply. Its summary goes on from the `earlier` one."""
    settings = context.settings if context.settings.extractor else context.reload()
    turns, known, so_far = (
        shown_to_model(context, group) for group in (turns, known, [earlier] if earlier else [])
    )
    system = prompt.system_prompt(settings.instructions, settings.profile_fields.values())
    reply = ask(context, system, prompt.user_prompt(turns, known, *so_far), prompt.SCHEMA)
    claims, lenders = prompt.claims(reply), list(known)
    if earlier and (lent := grounding.lent(earlier, claims, turns)):
        lenders += grounding.holding(lent, summaries.turns_of(Change(store), earlier))
    texts = {f"k{number}": fact.text for number, fact in enumerate(known, 1) if not fact.field_name}
    texts |= {claim.label: claim.text for claim in claims if not claim.field}
    verdicts: list[Grounded | Rejected] = []
    per_turn: Counter[str] = Counter()
    for claim in claims:
        verdict = grounding.ground(claim, turns, lenders, settings.profile_fields)
        if isinstance(verdict, Grounded):
            per_turn[verdict.turn.id] += 1
            if per_turn[verdict.turn.id] > _FACTS_FROM_TURN:
                verdict = Rejected(claim.text, f"Its turn has {_FACTS_FROM_TURN} facts already.")
            else:
                olds = (f"Supersedes: {texts[label]}" for label in claim.supersedes if label in texts)
                verdict = replace(verdict, notes=(*verdict.notes, *olds))
        verdicts.append(verdict)
    refused = sum(isinstance(verdict, Rejected) for verdict in verdicts)
    usage.add(facts_proposed=len(verdicts), facts_refused=refused)
    return verdicts, prompt.summary_in(reply)


def _record(grounded: Grounded, settings: Settings) -> Record:
    turn, now = grounded.turn, clock.now()
    if grounded.field:
        record = values.new(grounded.field, grounded.value, "extractor", now, ends=grounded.claim.remove)
    else:
        record = Record(f"fact-{secrets.token_hex(12)}", "fact", grounded.text, now, "", now)
    record.kind, record.at = "fact", max(source.at for source in grounded.sources)
    record.retained = settings.retained(record.retained_as, now)
    return replace(record, surface=turn.surface, scope=turn.scope, extracted=True, quote=grounded.quote)


class _Commit:
    """Stores a reply in order, in as many transactions as it takes. A turn leaves the queue after its facts.

    If the worker dies between two, the next reads the remaining turns again and is shown the stored facts.
    """

    def __init__(
        self,
        settings: Settings,
        queue: list[StoredJob],
        turns: list[Record],
        known: list[Record],
        proposals: list[_Proposal],
    ) -> None:
        self._settings = settings
        self._queue, self._shown, self._proposals = queue, [*turns, *known], proposals
        self._known = {f"k{number}": fact for number, fact in enumerate(known, 1) if not fact.field_name}
        # What each of the reply's own facts became. One left by a failed attempt names no stored fact.
        self._stored: dict[str, str | None] = {}

    def run(
        self, store: SpaceStore, refs: list[str], tally: dict[str, list[int]], summary: summaries.Draft | None
    ) -> None:
        steps: list[_Step] = []
        for ref in refs:
            steps += [*(one for one in self._proposals if one.turn.ref == ref), ref]
        if summary:
            # It changes the earlier summary, which each transaction before it checks.
            steps.append(summary)
        while steps:
            steps, tally = steps[apply(store, partial(self._plan, steps, tally)) :], {}

    def _plan(self, steps: list[_Step], tally: dict[str, list[int]], change: Change) -> int:
        change.prefetch(
            [*(change.partition.memory(one.ref) for one in self._shown), *(job.key for job in self._queue)]
        )
        leader = self._queue[0]
        if change.head.generation != leader.generation:
            raise _OutdatedError
        for seen in self._shown:
            now = change.record(seen.id)
            if now is None or (now.serial, now.text, now.skip_extraction) != (
                seen.serial,
                seen.text,
                seen.skip_extraction,
            ):
                raise _OutdatedError
        extraction_queue.close(self._queue, change)
        for model, (count, refused) in tally.items():
            before = change.head.proposals.get(model, [0, 0])
            fade = 2 if before[0] > _COUNTED else 1
            change.head.proposals = {model: [before[0] // fade + count, before[1] // fade + refused]}
            change.advance()
        return len(change.take(steps, partial(self._step, change)))

    def _step(self, change: Change, step: _Step) -> None:
        if isinstance(step, summaries.Draft):
            if not step.commit(change):
                memories.queue_summary(change, step.record)
            return
        ref = step if isinstance(step, str) else step.turn.ref
        for job in self._queue:
            if ref not in job.targets:
                continue
            item = change.item(job.key)
            if item is None or not job.is_held(item) or ref not in (stored := StoredJob.of(item)).targets:
                # Another worker has taken these turns over.
                raise _OutdatedError
            if isinstance(step, str):
                rest = [target for target in stored.targets if target != ref]
                change.write(stored.noting(rest) if rest else stored.finishing())
        if not isinstance(step, str):
            self._stored[step.grounded.claim.label] = self._store(change, step)

    def _store(self, change: Change, proposal: _Proposal) -> str | None:
        """The id of the fact that it became. A value has none to give, since only its field replaces it."""
        grounded = proposal.grounded
        if grounded.field is None:
            return self._store_fact(change, proposal)
        sources, borrowed = (
            change.records(one.id for one in group) for group in (grounded.sources, grounded.borrowed)
        )
        fresh = replace(proposal.fact, dependents=[], facts={})
        if isinstance(value := values.propose(change, grounded.field, fresh, sources, borrowed), str):
            fact = grounded.otherwise
            return self._store_fact(change, _Proposal(fact, _record(fact, self._settings))) if fact else None
        # A plain fact may have said what the field now does.
        for old in self._outdated(change, grounded)[: supersession.MOST_SUPERSEDED - len(value.supersedes)]:
            if old.superseded_by is None and old.last_said <= value.at:
                supersession.link(change, old.id, value.id)
        return None

    def _outdated(self, change: Change, new: Grounded, more: Iterable[str | None] = ()) -> list[Record]:
        ids = self._stored | {label: fact.id for label, fact in self._known.items()}
        olds = [*map(ids.get, new.claim.supersedes), *more]
        return _speakers_own(change, new, change.records(filter(None, olds)))

    def _store_fact(self, change: Change, proposal: _Proposal) -> str | None:
        grounded, claim = proposal.grounded, proposal.grounded.claim
        sources = change.records(source.id for source in grounded.sources)
        speakers_own = partial(_speakers_own, change, grounded)
        copied = (one.id for one in self._known.values() if one.text.casefold() == grounded.text.casefold())
        repeated = next(iter(speakers_own(change.records(copied))), None)
        # A value that has been superseded since, and is now said again, is a new fact that supersedes.
        fact = replace(proposal.fact, supersedes=[], dependents=[], facts={})
        basis = change.records(record.id for record in [*sources, *grounded.borrowed])
        as_stored = replace(fact)
        inheritance.restrict(as_stored, Limits.of(fact), basis)
        current = repeated if repeated and repeated.superseded_by is None else None
        same = current or next(iter(speakers_own(provenance.twins(change, as_stored))), None)
        rivals = (one.grounded.claim for one in self._proposals)
        olds = [self._stored.get(rival.label) for rival in rivals if claim.label in rival.supersedes]
        if repeated and repeated.superseded_by:
            olds.append(repeated.id)
        outdated = [old.id for old in self._outdated(change, grounded, olds)]
        fact.at = supersession.time_after(change, fact.at, sources, outdated)
        if same is None:
            # Reading a turn for the second time must not give it its superseded facts again.
            cited = change.records(fact_id for source in sources for fact_id in source.facts)
            plain = (other for other in cited if not other.field_name)
            same = next((other for other in plain if other.text.casefold() == grounded.text.casefold()), None)
        if same:
            # The assistant may have put a recalled fact into its question.
            provenance.repeat(change, same.id, sources if grounding.restates(grounded, same) else [])
        elif all(map(provenance.has_room, basis)):
            same = fact
            provenance.derive(change, same, sources, grounded.borrowed)
            memories.save(change, same)
        else:
            return None
        for old in outdated[: supersession.MOST_SUPERSEDED]:
            supersession.supersede(change, same.id, old)
        return same.id


def _speakers_own(change: Change, new: Grounded, facts: Iterable[Record]) -> list[Record]:
    """Two people can say the same of themselves, or opposite things, and both be right."""
    return [one for one in facts if speaker_of(one, change.record) == new.turn.name]
