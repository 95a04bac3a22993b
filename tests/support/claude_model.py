"""Claude's rule on thinking blocks, for the scripted models to enforce."""

import secrets


class Claude:
    """Signs each block over all that came before it. Only the oldest blocks may be left out afterwards."""

    def __init__(self):
        self._signed = {}
        # For each request, how many blocks it carried.
        self.replayed = []
        # Functions to call, one after each of the next requests.
        self.meanwhile = []

    def think(self, messages):
        """Check a request, given as each message's other content and its signatures. Returns a new one."""
        before, chain = [], []
        for content, signatures in messages:
            for signature in signatures:
                prefix, earlier = self._signed[signature]
                if prefix != before or earlier[len(earlier) - len(chain) :] != chain:
                    raise ValueError("400: a thinking block is bound to a different conversation")
                chain.append(signature)
            before.append(content)
        self._signed[signature := f"sig-{secrets.token_hex(4)}"] = (before, chain)
        self.replayed.append(len(chain))
        if self.meanwhile:
            self.meanwhile.pop(0)()
        return signature

    def signatures_in(self, value):
        """Wherever a framework keeps them."""
        return [signature for signature in self._signed if signature in repr(value)]
