"""Judges every read of a race against the writes.

One role writes each key, so a key's states have an order. A read may show any state from the last
that was acknowledged or seen before it began, up to the last whose write began before it ended.
"""

from collections import Counter, defaultdict

from support.race.journal import PRESENT


def timeline(journals):
    steps = []
    for role, events in journals.items():
        for event, following in zip(events, [*events[1:], None], strict=True):
            outcome = following and following["event"]
            if event["event"] == "write" and outcome != "refused":
                steps.append((event["at"], "begin write", role, event))
                if outcome == "acknowledged":
                    steps.append((following["at"], "end write", role, event))
            elif event["event"] == "read":
                steps.append((event["start"], "begin read", role, event))
                steps.append((event["at"], "end read", role, event))
    return sorted(steps, key=lambda step: step[:2])


def matches(state, seen):
    return state is not None if seen == PRESENT else state == seen


def verdict(states, seen):
    if seen is None:
        return "lost"
    return "resurrected" if seen in states or seen == PRESENT else "never written"


class Model:
    def __init__(self):
        self.states = defaultdict(lambda: [None])
        self.oldest = Counter()  # for each key, the first of its states that may still be seen
        self.violations = []

    def check(self, role, read, oldest):
        def report(key, what):
            self.violations.append(
                f"{role}, from {read['start']} to {read['at']}: key {key} {what}"
            )

        for key, count in Counter(key for key, _ in read["found"]).items():
            if count > 1:
                report(key, f"is duplicated: {[v for k, v in read['found'] if k == key]}")
        found = dict(read["found"])
        for key in {*found, *(read["keys"] or self.states)}:
            states, seen = self.states[key], found.get(key)
            for index in range(oldest[key], len(states)):
                if matches(states[index], seen):
                    self.oldest[key] = max(self.oldest[key], index)
                    break
            else:
                report(key, f"is {verdict(states, seen)}: {seen}, not of {states[oldest[key] :]}")


def violations(journals):
    model, at_start = Model(), {}
    for _, step, role, event in timeline(journals):
        if step == "begin write":
            for key, value in event["changes"]:
                model.states[key].append(value)
        elif step == "end write":
            for key, _ in event["changes"]:
                model.oldest[key] = len(model.states[key]) - 1
        elif step == "begin read":
            at_start[role] = model.oldest.copy()
        else:
            model.check(role, event, at_start[role])
    return model.violations
